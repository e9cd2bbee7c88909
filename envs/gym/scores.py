"""Finds a Gymnasium game's own score beneath wrappers that change its rewards."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import VectorWrapper

from jaxcade.envs.infos import reported_episode
from jaxcade.envs.transparent import Transparent


class Scorekeeper(Transparent, gymnasium.Wrapper):
    """This wrapper counts an episode's return and length, as `RecordEpisodeStatistics` does.

    It leaves `info` alone, so that one of those may go around it.
    """

    episode_returns, episode_lengths = 0.0, 0

    def reset(self, **options: Any) -> Any:
        self.episode_returns, self.episode_lengths = 0.0, 0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, info = result = self.env.step(action)
        reported = reported_episode(info)[0] if terminated or truncated else None
        self.episode_returns = self.episode_returns + np.float64(reward) if reported is None else reported
        self.episode_lengths += 1
        return result


def keeping_score(wrap: Callable[[Any], Any], env: Any) -> Any:
    """Wraps the environment, whose own rewards then still make the score."""
    needs_keeper = isinstance(env, gymnasium.Env) and not innermost_statistics(env)
    return wrap(Scorekeeper(env) if needs_keeper else env)


def innermost_statistics(env: Any) -> Any:
    """Returns the innermost wrapper that counts episode returns, or None.

    It is asked directly, since it never hears of an ending that a time limit around it makes.
    """
    counters = Scorekeeper, wrappers.RecordEpisodeStatistics, wrappers.vector.RecordEpisodeStatistics
    found = None
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        found, env = env if isinstance(env, counters) else found, env.env
    return found
