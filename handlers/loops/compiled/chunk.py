"""Some rounds of play and learning, as one pure function."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.base import Step
from jaxcade.envs.checks import NOT_FINITE_REWARD, STRAY, BrokenReward
from jaxcade.envs.functional.games import Endings
from jaxcade.envs.functional.host import JaxEnvironment
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.spec import Observation
from jaxcade.handlers.algorithm import Algorithm, State
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.keys import fold_in, following
from jaxcade.networks.types import Array, Key, Numeric, Tree

FAULTS = (
    BrokenReward(NOT_FINITE_REWARD),
    STRAY,
    "its observation holds NaN or infinity, and must hold finite numbers",
)
"""A negative episode length stands for one of these faults, as an index from the end."""


class Play(NamedTuple):
    """`Play` holds what stays on the devices between chunks."""

    games: Tree
    memory: Tree
    observation: Observation
    first: Array
    replay: Tree
    holds: Array


@dataclass(frozen=True, eq=False)
class Chunk:
    algorithm: Algorithm
    as_learned: Callable[[Rollout], Rollout]
    env: JaxEnvironment
    rollout_steps: int
    most_rounds: int
    sources: Hashable
    """The sources are all of the learner that compiled code depends on. Chunks with equal sources compute the same."""
    group_size: int = 0
    """With a group size, each rollout has new games, of which so many in a row begin alike."""
    info_keys: tuple[str, ...] = ()

    def __call__(self, play: Play, state: State, key: Key, rounds: Array) -> tuple[Play, State, Key, Tree]:
        """Plays and learns for some rounds, and returns the new play, state and key, with `Endings` for each step.

        A step's length is 0 unless an episode ended there. It is negative where a user's environment had one of
        `FAULTS`.
        """
        shape = self.most_rounds, self.rollout_steps, len(play.first)
        numbers = {name: jnp.zeros(shape) for name in self.env.games.number_names}
        endings = Endings(jnp.zeros(shape), jnp.zeros(shape, jnp.int32), numbers)
        start = play._replace(replay=None), state.changed(replay=play.replay), key, endings
        play, state, key, endings = jax.lax.fori_loop(0, rounds, self._round, start)
        return play._replace(replay=state.replay), state.changed(replay=None), key, endings

    def _round(self, index: Numeric, carry: tuple[Play, State, Key, Tree]) -> tuple[Play, State, Key, Tree]:
        play, state, key, endings = carry
        algorithm, policy, wants_values = self.algorithm, self.algorithm.policy(state), self.env.wants_values
        if self.group_size:
            games, observation = self.env.games.reset(play.games, fold_in(key, 0), group_size=self.group_size)
            play = play._replace(games=games, observation=observation, first=jnp.ones_like(play.first))

        def tick(carry: tuple[Play, Key], _: None) -> tuple[tuple[Play, Key], Tree]:
            play, key = carry
            seen = play.memory, play.holds, play.observation, play.first
            actions, memory, extras, holds = algorithm.sustained_act(policy, *seen, key)
            values = (algorithm.values(policy, extras), algorithm.now(state).discount) if wants_values else None
            games, step, ending = self.env.games.step(play.games, actions, values)
            reward = self.env.shaping(step.reward, ending.numbers.get)
            info = {name: ending.numbers[name] for name in self.info_keys} or None
            valid = self.env.shaping.counts(step.valid, ending.numbers.get)
            played = Rollout(play.observation, play.first, actions, reward, *step[2:])._replace(info=info, valid=valid)
            lengths, observer = ending.length * step.ended, self.env.observer
            ending = ending._replace(trace=None, length=_marked(lengths, step, observer) if observer else lengths)
            play = Play(games, memory, step.observation, step.ended, None, holds)
            return (play, following(key)), (played._replace(extras=extras), ending)

        (play, key), (rollout, ended) = jax.lax.scan(tick, (play, key), length=self.rollout_steps)
        state = self.algorithm.learn(state, self.as_learned(rollout), key)
        return play, state, following(key), jax.tree.map(lambda old, new: old.at[index].set(new), endings, ended)


def _marked(lengths: Array, step: Step, observer: Observer) -> jax.Array:
    for observation in step.observation, step.successor:
        for part in jax.tree.leaves(observation):
            lengths = jnp.where(jnp.isfinite(part).reshape(len(part), -1).all(1), lengths, -1)
    strays = observer.has_strays(step.observation) | (observer.has_strays(step.successor) & ~step.terminated)
    lengths = jnp.where(strays, -2, lengths)
    return jnp.where(jnp.isfinite(step.reward), lengths, -3)
