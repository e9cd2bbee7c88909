"""The compiled loop: acting, stepping and learning in one jitted call, a chunk at a time."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

import jax
import numpy as np
from flax import serialization

from jaxcade.envs.base import Environment
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.functional.host import JaxEnvironment
from jaxcade.envs.infos import numbers_by_row
from jaxcade.envs.multi.versus import Versus
from jaxcade.handlers.as_trained import note_statistics, read_as_trained
from jaxcade.handlers.holds import blank_holds
from jaxcade.handlers.loops.base import RECENT_GAMES, Episode, Loop, Progress, check_suits
from jaxcade.handlers.loops.compiled.chunk import FAULTS, Chunk, Play
from jaxcade.handlers.loops.compiled.devices import MOST_MEMORY_SHARE, Devices
from jaxcade.handlers.loops.on_devices import hand_back, new_replay, sources_of
from jaxcade.networks.layers.backend import platform
from jaxcade.networks.parts import is_users, name_of
from jaxcade.networks.types import Saved, Tree

MAX_CHUNK_STEPS = 1 << 24
_TICKS_ON_AN_ACCELERATOR = 512
FAILURES = FloatingPointError, BrokenEnvironment


class _Order(IntEnum):
    """An order says what process 0 is about to do, in which the others must take part."""

    STOP, ADVANCE, SHARE_AND_ADVANCE, GATHER, SCATTER = range(5)


class CompiledLoop(Loop):
    """This loop trains a learner on a JAX environment, whose copies are sharded over the devices.

    Args:
        chunk_steps: Steps between yields, in whole rollouts. It never changes what is played or learned.
        devices: All of `jax.devices()` if None. After `jax.distributed.initialize` those are every process's. Each
            process then makes the same calls, or else process 0 makes them and the others call `follow`.
    """

    env: JaxEnvironment
    _program: Chunk | None = None
    _compiled: Callable | None = None
    _adopted: Sequence[Any] = ()
    """These are the learner's arrays as the last chunk left them, which is how every process has them."""

    def __init__(
        self, env: Environment, learner: Any, chunk_steps: int | None = None, *, devices: Sequence[Any] | None = None
    ) -> None:
        if not isinstance(env, JaxEnvironment):
            fault = "has fixed opponents" if isinstance(env, Versus) else "is not one"
            raise ValueError(f"the compiled loop needs a JAX environment, and {env.spec.id or 'this'} {fault}")
        if chunk_steps is not None and not 1 <= chunk_steps <= MAX_CHUNK_STEPS:
            raise ValueError(f"chunk_steps must be from 1 to {MAX_CHUNK_STEPS:,}, not {chunk_steps}")
        super().__init__(env)
        self._learner, self._devices = learner, Devices(env.num_envs, devices)
        self._chunk_steps = chunk_steps or usual_chunk_steps(env)
        sources_of(learner, env.spec)
        check_suits(env, learner)
        read_as_trained(env, learner)
        memory, observation = learner.prepare(env.spec, env.num_envs), env.reset()
        replay = new_replay(learner, env.spec, env.num_envs)
        self._devices.check_room(replay, MOST_MEMORY_SHARE)
        play = Play(env.state, memory, observation, np.ones(env.num_envs, bool), replay, blank_holds(env.num_envs))
        settings = [name_of(value) if is_users(value) else value for value in learner.settings.values().values()]
        self._devices.check_agreement(f"{settings} {self.program.most_rounds} {jax.device_get(play.games)}")
        self._shardings = self._devices.shardings(play)
        self._play = self._devices.place(play, self._shardings)

    def run(self, steps: int | None = None) -> Generator[Progress, None, None]:
        """Yields after each chunk, for `steps` more steps, rounded up to a whole rollout, or for ever."""
        end = self._end(steps)
        while self.step < end:
            order = _Order.ADVANCE if self._is_as_adopted() else _Order.SHARE_AND_ADVANCE
            yield self._advance(*self._announce(order, self.rounds_due(end)))

    def _is_as_adopted(self) -> bool:
        """Returns whether the learner's arrays are as the last chunk left them.

        A script may have changed them since.
        """
        arrays = jax.tree.leaves(self.start_chunk()[1:])
        return len(arrays) == len(self._adopted) and all(
            new is old or (not np.ndim(new) and new == old) for new, old in zip(arrays, self._adopted, strict=True)
        )

    def _advance(self, order: int, rounds: int) -> Progress:
        play, *lent = self.start_chunk()
        lent = self._devices.from_leader(lent) if order == _Order.SHARE_AND_ADVANCE else lent
        inputs = play, *self._devices.place(lent, self._devices.whole)
        if self._compiled is None:
            self._compiled = jax.jit(
                self.program, donate_argnums=0, out_shardings=(self._shardings, *[self._devices.whole] * 3)
            )
        with self._devices.together():
            outputs = self._compiled(*inputs, np.int32(rounds))
        progress = self.finish_chunk(outputs, rounds)
        self._adopted = jax.tree.leaves(self.start_chunk()[1:])
        return progress

    # The stages of a chunk, which `MappedLoops` goes through for many loops at once

    @property
    def program(self) -> Chunk:
        """Returns the chunk's program for the learner as it is now: a change of its settings compiles another."""
        learner, old = self._learner, self._program
        sources = sources_of(learner, self.env.spec)
        if old is None or old.sources != sources:
            if old and jax.process_count() > 1:
                raise ValueError("settings cannot change while several processes share the loop")
            most_rounds = max(1, self._chunk_steps // (learner.rollout_steps * self.env.num_envs))
            sizes = learner.rollout_steps, most_rounds
            wishes = learner.group_size, learner.info_keys
            self.env.check_reports(*learner.info_keys)
            old = Chunk(learner.algorithm, learner.shaped, self.env, *sizes, sources, *wishes)
            self._program, self._compiled = old, None
        return old

    def rounds_due(self, end: float | None) -> int:
        program = self.program
        steps = program.rollout_steps * self.env.num_envs
        rounds = program.most_rounds - self.step // steps % program.most_rounds
        return math.ceil(min(rounds, ((end or math.inf) - self.step) / steps))

    def start_chunk(self) -> Tree:
        return self._play, self._learner.state.changed(replay=None), self._learner.cnn.key

    def give_up_games(self) -> None:
        """Frees the games and the replay, which are to come back with `finish_chunk`."""
        del self._play

    def finish_chunk(self, outputs: Tree, rounds: int) -> Progress:
        """Takes in a chunk's outputs, and returns the progress. Raises one of `FAILURES` if the chunk went wrong."""
        self._play = outputs[0]
        scores, lengths, numbers, _ = self._devices.fetch(outputs[3])
        if len(broken := np.flatnonzero(lengths < 0)):
            fault = FAULTS[lengths.flat[broken[0]]]
            raise BrokenEnvironment.at(self.env.name, (self.step + broken[0]) // self.env.num_envs + 1, fault)
        if self.env.keeps_statistics:
            self.env.state = jax.tree.map(np.array, self._devices.fetch(self._play.games))
        hand_back(self._learner, *outputs[1:3])
        note_statistics(self._learner, self.env)
        (ended,) = (lengths.ravel() * self.scores_its_games).nonzero()
        ended_at = self.step + (ended // self.env.num_envs + 1) * self.env.num_envs
        self.recent_infos.extend(each for _, each in numbers_by_row(numbers, ended[-RECENT_GAMES:]))
        self.step += rounds * lengths[0].size
        columns = ended_at, scores.ravel()[ended], lengths.ravel()[ended]
        return self._progress(list(map(Episode, *(column.tolist() for column in columns))))

    # Several processes

    def follow(self) -> None:
        """Takes part in whatever process 0 does with its loop, until that calls `close`.

        Every other process calls it.
        """
        while (order := self._announce(_Order.STOP))[0] != _Order.STOP:
            if order[0] in (_Order.ADVANCE, _Order.SHARE_AND_ADVANCE):
                with suppress(*FAILURES):  # process 0 reports it
                    self._advance(*order)
            elif order[0] == _Order.GATHER:
                self._devices.fetch(self._play)
            else:
                self._scatter(jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), self._play))

    def close(self) -> None:
        with suppress(ConnectionError):  # a follower has gone already
            self._announce(_Order.STOP)

    def _announce(self, order: _Order, rounds: int = 0) -> list[int]:
        return self._devices.from_leader(np.array([order, rounds], np.int32)).tolist()

    def _scatter(self, play: Play) -> None:
        del self._play  # there may be no room for two replays
        self._play = self._devices.place(self._devices.from_leader(play), self._shardings)

    # State

    def get_state(self) -> Saved:
        """Returns the loop's state, with the games and any replay, in a form that suits any number of devices.

        The learner gives its own state.
        """
        self._announce(_Order.GATHER)
        play = serialization.to_state_dict(self._devices.fetch(self._play))
        return super().get_state() | {"play": play, "env": self.env.get_state()}

    def upgrade_state(self, state: Saved, version: int) -> Saved:
        return super().upgrade_state(state, version) | {
            "play": self._learner.upgrade_play(state.get("play", {}), self._play, version)
        }

    def set_state(self, state: Saved) -> None:
        play = state.get("play", {})
        if _layout(play) != _layout(serialization.to_state_dict(self._play)):
            raise ValueError("this state is from another loop, learner or release of the environment")
        super().set_state(state)
        self.env.set_state(state["env"])
        note_statistics(self._learner, self.env)
        self._announce(_Order.SCATTER)
        self._scatter(serialization.from_state_dict(self._play, play))


def _layout(arrays: Tree) -> str:
    return repr(jax.tree.map(lambda x: (x.shape, x.dtype), arrays))


def usual_chunk_steps(env: Environment) -> int:
    """Returns the default number of steps in a chunk.

    They are few enough to answer Ctrl-C within seconds, and enough that Python's part does not show. An
    accelerator is faster only by the copies that it steps at once.
    """
    size = sum(math.prod(part.shape) for part in env.spec.parts)
    on_cpu = 2_048 if size > 2_000 else 8_192 if size > 16 else 32_768
    return on_cpu if platform() == "cpu" else min(32 * on_cpu, _TICKS_ON_AN_ACCELERATOR * env.num_envs)
