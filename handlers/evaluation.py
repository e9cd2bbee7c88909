"""Scores that can be trusted: whole games, raw points, a fixed number of them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np
import scipy

from jaxcade.envs.base import Environment
from jaxcade.envs.spec import most_steps
from jaxcade.handlers.as_trained import as_trained
from jaxcade.handlers.legacy.callbacks import CallbackDriver, batched
from jaxcade.handlers.rollout import Player, Rollout, learns
from jaxcade.handlers.scaling import Scaling
from jaxcade.handlers.scores import means_of, spell_score


@dataclass(frozen=True)
class Evaluation:
    scores: list[float]
    lengths: list[int]
    capped: list[bool]
    """This says, for each game, whether a time limit ended it."""
    protocol: str
    infos: list[dict[str, float]] = field(default_factory=list)
    """This holds, for each game, the numbers in its last `info`."""

    @property
    def info_means(self) -> dict[str, float]:
        return means_of(self.infos)

    @property
    def mean(self) -> float:
        return fmean(self.scores)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Returns Student's 95% interval for the mean score, or None if there are fewer than two games."""
        if (games := len(self.scores)) < 2:
            return None
        margin = float(scipy.special.stdtrit(games - 1, 0.975)) * stdev(self.scores) / games**0.5
        return self.mean - margin, self.mean + margin

    def __str__(self) -> str:
        if self.interval is None:
            return f"{spell_score(self.mean, 2)} in one game"
        low, high = (spell_score(end, 2, is_bound=True) for end in self.interval)
        return f"{spell_score(self.mean, 2)} over {len(self.scores)} games (95% interval {low} to {high})"


def evaluate(
    env: Environment,
    player: Player,
    episodes: int = 10,
    *,
    film: Callable[[np.ndarray], Any] | None = None,
    record: Callable[[Rollout], Any] | None = None,
) -> Evaluation:
    """Scores a player by rounds of one game in each copy. Taking the first games to end would favour short ones.

    `film` gets each picture of the first game, from an environment made with `render=True`.
    `record` gets each step of the games that are scored, as a `Recorder`'s `add` takes them: without `normalize`.
    """
    if env.spec.seats:
        raise ValueError(f"{env.spec.id or 'this'} is a game of several agents; score it with `play_matches`")
    return play_games(env, player, episodes, film, record)


def play_games(
    env: Environment, player: Player, episodes: int, film: Callable | None, record: Callable | None
) -> Evaluation:
    if episodes < 1:
        raise ValueError(f"episodes must be at least 1, not {episodes}")
    if learns(player) or not hasattr(player, "act"):
        raise TypeError(
            f"evaluate takes a player that does not learn, not a {type(player).__name__}: "
            "pass DQNTester(skip_frame, num_actions, learner.cnn), or PolicyTester for A3C, PPO, PQN, BC and IQL"
        )
    games: list[tuple[Any, ...]] = []
    with as_trained(env, player):
        player, protocol = batched(player), env.spec.protocol
        while len(games) < episodes:
            count = min(env.num_envs, episodes - len(games))
            games += _play_round(env, player, count, None if games else film, record)
    scores, lengths, capped, infos = map(list, zip(*games, strict=True))
    return Evaluation(scores, lengths, capped, protocol, infos)


def _play_round(
    env: Environment, player: Player, count: int, film: Callable | None, record: Callable | None
) -> list[tuple[Any, ...]]:
    memory = player.prepare(env.spec, env.num_envs)
    observation, first = env.reset(), np.ones(env.num_envs, bool)
    playing = np.arange(env.num_envs) < count
    scores, lengths, capped = np.zeros(env.num_envs), np.zeros(env.num_envs, int), playing.copy()
    infos: list[dict[str, float]] = [{} for _ in playing]
    unscaled = Scaling(env.spec).undo
    for _ in range(env.spec.atari.max_frames if env.spec.atari else most_steps(env.time_limit)):
        actions, memory = player.act(memory, observation, first)
        if film and playing[0]:
            film(env.render())
        step = env.step(actions)
        if record:
            record(unscaled(Rollout.of_step(observation, first, actions, step._replace(valid=playing.copy()))))
        if isinstance(player, CallbackDriver):  # its frames arrive through the callbacks
            player.learn(Rollout.of_step(observation, first, actions, step))
        scores += step.reward * playing
        lengths += playing
        if (just_ended := playing & step.ended).any():
            scores[just_ended] = env.final_scores(scores)[just_ended]
            infos = [env.final_infos.get(row, {}) if just_ended[row] else old for row, old in enumerate(infos)]
        if film and just_ended[0] and (ending := env.render_ending()) is not None:
            film(ending)
        capped &= ~(playing & step.terminated)
        playing &= ~step.ended
        if not playing.any():
            break
        observation, first = step.observation, step.ended
    else:
        scores[playing] = env.scores_so_far(scores)[playing]
    return list(zip(scores.tolist(), lengths.tolist(), capped.tolist(), infos, strict=True))[:count]
