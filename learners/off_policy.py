"""What DQN and SAC share: store each step in a replay, and make an update for every so many."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Replay, Rollout
from jaxcade.handlers.algorithm import Algorithm, State, at_most
from jaxcade.handlers.replay.sequences import SequenceReplay
from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.algorithms.draws import branch
from jaxcade.networks.parts import resolve
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Network, Tree

_ZERO = np.int32(0)


class Experience(NamedTuple):
    store: Tree = None
    """The replay's arrays. None where `exp_handler` has them."""
    steps: Array = _ZERO
    """Those that have gone into it."""


class ReplayState(State):
    replay: Experience = Experience()
    steps_owed: Array = _ZERO
    """Steps past the warm-up that no update has answered yet."""


def replay_for(network: Network, usual: type[Replay] = Replay) -> Replay:
    return SequenceReplay(network.memory) if network.memory else resolve(usual, "replay")


def check_capacity(capacity: int, num_envs: int, window: int) -> None:
    if capacity < (least := num_envs * window):
        raise ValueError(f"replay_capacity must be at least {least:,} to hold a window of each of {num_envs} games")


@dataclass(frozen=True, kw_only=True)
class OffPolicy(Algorithm):
    replay: Replay

    def init(self, network: TrainState, frame: Observation, key: Key) -> ReplayState:
        return ReplayState(**vars(super().init(network, frame, key))).changed(replay=Experience())

    def new_replay(self, frame: Observation, num_envs: int) -> Experience:
        if not num_envs:
            return Experience()
        return Experience(self.replay.init(frame, num_envs, Now(self.settings, self.settings.numbers_at(0))))

    def learn(self, state: Any, rollout: Rollout, key: Key) -> Any:
        def train(index: Array, state: ReplayState) -> ReplayState:
            state, metrics = self.update(state, branch(key, index))
            return state.changed(metrics=state.metrics.add(metrics))

        state, due = self.updates_due(self.store(state, rollout))
        return jax.lax.fori_loop(0, due, train, state)

    def update(self, state: Any, key: Key) -> tuple[Any, Metrics]:
        raise NotImplementedError

    def store(self, state: ReplayState, rollout: Rollout) -> ReplayState:
        state = self.count(state, rollout)
        now = Now(self.settings, self.now(state).numbers | {"reward_unit": state.network.reward_unit})
        store = self.replay.add(state.replay.store, rollout, now)
        return state.changed(replay=Experience(store, state.replay.steps))

    def count(self, state: ReplayState, rollout: Rollout) -> ReplayState:
        new = rollout.valid.sum(dtype=np.int32)
        stored, warmup_steps = state.replay.steps + new, self.settings.warmup_steps
        owed = state.steps_owed + at_most(new, stored - warmup_steps) * (stored > warmup_steps)
        return self.watch(state, rollout).changed(
            replay=Experience(state.replay.store, at_most(stored)), steps_owed=owed
        )

    def updates_due(self, state: ReplayState) -> tuple[ReplayState, Array]:
        due, owed = divmod(state.steps_owed, self.settings.update_period_steps)
        return state.changed(steps_owed=owed), due
