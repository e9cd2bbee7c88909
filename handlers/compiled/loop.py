"""The compiled loop: acting, stepping and learning in one jitted call, a chunk at a time."""

import functools
import math
from collections.abc import Generator, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.base import Environment
from jaxcade.envs.functional.host import JaxEnvironment
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers.compiled.devices import Devices
from jaxcade.handlers.compiled.program import Program
from jaxcade.handlers.loop import Episode, Loop, Progress
from jaxcade.handlers.normalization import note_normalization
from jaxcade.handlers.rollout import Rollout

Tree = Any
MAX_CHUNK_STEPS = 1 << 24


class _Play(NamedTuple):
    games: Tree
    memory: Tree
    observation: Observation
    first: Any


class _Order(IntEnum):
    """What process 0 is about to do, in which the others must take part."""

    STOP, ADVANCE, GATHER, SCATTER = range(4)


class CompiledLoop(Loop):
    """Trains PQN, PPO, DQN or evolution on a JAX environment, whose copies are sharded over the devices.

    Args:
        chunk_steps: Steps between yields, in whole rollouts. It never changes what is played or learned.
        devices: All of `jax.devices()` if None. After `jax.distributed.initialize` those are every process's. Each
            process then makes the same calls, or else process 0 makes them and the others call `follow`.
    """

    env: JaxEnvironment

    def __init__(
        self, env: Environment, learner: Any, chunk_steps: int | None = None, *, devices: Sequence[Any] | None = None
    ) -> None:
        if not isinstance(env, JaxEnvironment):
            raise ValueError(f"the compiled loop needs a JAX environment, and {env.spec.id or 'this'} is not one")
        if not hasattr(learner, "program"):
            raise ValueError(f"{type(learner).__name__} has no compiled form; PQN, PPO, DQN and evolution do")
        if chunk_steps is not None and not 1 <= chunk_steps <= MAX_CHUNK_STEPS:
            raise ValueError(f"chunk_steps must be from 1 to {MAX_CHUNK_STEPS:,}, not {chunk_steps}")
        super().__init__(env)
        self._learner, self._devices = learner, Devices(env.num_envs, devices)
        self._program: Program = learner.program(env.spec, env.num_envs)
        self._round_steps = self._program.rollout_steps * env.num_envs
        self._chunk_rounds = max(1, (chunk_steps or usual_chunk_steps(env.spec)) // self._round_steps)
        observation = env.reset()
        play = _Play(env.state, self._program.blank_memory(), observation, np.ones(env.num_envs, bool))
        self._devices.check_agreement(f"{learner.settings} {self._chunk_rounds} {jax.device_get(play.games)}")
        self._shardings, whole = self._devices.shardings(play), self._devices.whole
        self._play = self._devices.place(play, self._shardings)
        chunk = functools.partial(_chunk, self._program, env, self._chunk_rounds)
        self._chunk = jax.jit(chunk, donate_argnums=0, out_shardings=(self._shardings, whole, whole))

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each chunk, for `steps` more steps, rounded up to a whole rollout, or for ever."""
        end = self._end(steps)
        while self.step < end:
            rounds = self._chunk_rounds - self.step // self._round_steps % self._chunk_rounds
            rounds = math.ceil(min(rounds, (end - self.step) / self._round_steps))
            yield self._advance(self._announce(_Order.ADVANCE, rounds)[1])

    def _advance(self, rounds: int) -> Progress:
        state = self._devices.place(self._devices.from_leader(self._program.lend()), self._devices.whole)
        with self._devices.together():
            self._play, state, endings = self._chunk(self._play, state, np.int32(rounds))
        state, (scores, lengths) = self._devices.fetch((state, endings))
        if self.env.spec.normalization:
            self.env.state = jax.tree.map(np.array, self._devices.fetch(self._play.games))
        self._program.take_back(jax.device_put(state, may_alias=False), rounds * self._round_steps)
        note_normalization(self._learner, self.env)
        (ended,) = lengths.ravel().nonzero()
        ended_at = self.step + (ended // self.env.num_envs + 1) * self.env.num_envs
        self.step += rounds * self._round_steps
        columns = ended_at, scores.ravel()[ended], lengths.ravel()[ended]
        return self._progress(list(map(Episode, *(column.tolist() for column in columns))))

    # Several processes

    def follow(self) -> None:
        """For every process but 0: takes part in whatever that one does with its loop, until it calls `close`."""
        while (order := self._announce(_Order.STOP))[0] != _Order.STOP:
            if order[0] == _Order.ADVANCE:
                with suppress(FloatingPointError):  # process 0 reports it
                    self._advance(order[1])
            elif order[0] == _Order.GATHER:
                self._devices.fetch(self._play)
            else:
                self._scatter(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self._play))

    def close(self) -> None:
        with suppress(ConnectionError):  # a follower has gone already
            self._announce(_Order.STOP)

    def _announce(self, order: _Order, rounds: int = 0) -> list[int]:
        return self._devices.from_leader(np.array([order, rounds], np.int32)).tolist()

    def _scatter(self, play: _Play) -> None:
        self._play = self._devices.place(self._devices.from_leader(play), self._shardings)

    # State

    def get_state(self) -> dict[str, Any]:
        """The loop's, with the games and any replay. It suits any number of devices. The learner gives its own."""
        self._announce(_Order.GATHER)
        play = jax.tree.leaves(self._devices.fetch(self._play))
        return super().get_state() | {"play": play, "env": self.env.get_state()}

    def set_state(self, state: dict[str, Any]) -> None:
        arrays, structure = jax.tree.flatten(self._play)
        if [(x.shape, x.dtype) for x in state.get("play", ())] != [(x.shape, x.dtype) for x in arrays]:
            raise ValueError("this state is from another loop, learner or release of the environment")
        super().set_state(state)
        self.env.set_state(state["env"])
        note_normalization(self._learner, self.env)
        self._announce(_Order.SCATTER)
        self._scatter(jax.tree.unflatten(structure, state["play"]))


def usual_chunk_steps(spec: EnvSpec) -> int:
    """Few enough to answer Ctrl-C within seconds, and enough that Python's part does not show."""
    size = sum(math.prod(part.shape) for part in spec.parts)
    on_cpu = 2_048 if size > 2_000 else 8_192 if size > 16 else 32_768
    return on_cpu if jax.default_backend() == "cpu" else 32 * on_cpu


def _chunk(program: Program, env: JaxEnvironment, most_rounds: int, play: _Play, state: Tree, rounds: Any) -> Any:
    """Also gives a score and a length for each step. The length is 0 unless an episode ended there."""

    def tick(state: Tree, play: _Play, _: None) -> tuple[_Play, Any]:
        actions, memory, notes = program.act(state, play.memory, play.observation, play.first)
        arrays, step, totals = env.games.step(play.games, actions)
        played = Rollout(play.observation, play.first, actions, env.shaping(step.reward), *step[2:])
        return _Play(arrays, memory, step.observation, step.ended), (
            played,
            notes,
            totals.reward,
            totals.length * step.ended,
        )

    def one_round(index: Any, carry: tuple[_Play, Tree, Any]) -> tuple[_Play, Tree, Any]:
        play, state, endings = carry
        play, (rollout, notes, *new) = jax.lax.scan(functools.partial(tick, state), play, length=program.rollout_steps)
        state, memory = program.learn(state, play.memory, rollout, notes)
        return (
            play._replace(memory=memory),
            state,
            [old.at[index].set(each) for old, each in zip(endings, new, strict=True)],
        )

    shape = most_rounds, program.rollout_steps, len(play.first)
    return jax.lax.fori_loop(0, rounds, one_round, (play, state, [jnp.zeros(shape), jnp.zeros(shape, jnp.int32)]))
