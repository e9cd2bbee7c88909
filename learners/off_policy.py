"""What the learners from replay share: store each step, and make an update for every so many."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Replay, Rollout
from jaxcade.handlers.algorithm import Algorithm, State, at_most
from jaxcade.handlers.replay.dataset import check_fits_in_memory
from jaxcade.handlers.replay.ring import Ring
from jaxcade.handlers.replay.sequences import SequenceReplay
from jaxcade.networks.keys import fold_in
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.parts import resolve
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Metrics, Numeric, Part, Tree

_ZERO = np.int32(0)


class Experience(NamedTuple):
    store: Tree = None
    """The store holds the replay's arrays. It is None where `exp_handler` has them."""
    steps: Numeric = _ZERO
    """This counts the steps that have gone into the replay."""


class ReplayState(State):
    """This is the state of an `OffPolicy` algorithm."""

    replay: Experience = Experience()
    steps_owed: Numeric = _ZERO
    """This counts the steps past the warm-up for which no update has been made yet."""


@dataclass(frozen=True, kw_only=True)
class OffPolicy(Algorithm):
    """An off-policy algorithm learns from replay. A subclass writes `act` and `update`."""

    replay: Part = None
    """If the replay is None, it becomes a user's from the settings, or else the one that suits the network."""
    usual_replay = Replay

    def __post_init__(self) -> None:
        if self.replay is None and (memory := self.network.memory):
            object.__setattr__(self, "replay", SequenceReplay(memory))
        elif self.replay is None:
            named = self.settings.replay or self.usual_replay
            object.__setattr__(self, "replay", resolve(named, "replay", "init", "add", "sample", "prioritize"))

    def update(self, state: Any, batch: Batch, weights: Numeric, key: Key) -> tuple[Any, Metrics]:
        """Learns from one batch, whose rows have these `weights`. It returns the new state and its metrics.

        If those have each row's `errors`, a prioritised replay goes by them.
        """
        raise NotImplementedError

    def learn(self, state: Any, rollout: Rollout, key: Key) -> Any:
        def train(index: Numeric, state: ReplayState) -> ReplayState:
            state, metrics = self.train_batch(state, fold_in(key, index))
            return state.changed(metrics=state.metrics.add(metrics))

        state, due = self.updates_due(self.store(state, rollout))
        return jax.lax.fori_loop(0, due, train, state)

    def train_batch(self, state: Any, key: Key) -> tuple[Any, Metrics]:
        """Draws a batch, from a store on the device or on the host, and makes one update."""
        batch, weights, rows = self.draw(state, key)
        state, metrics = self.update(state, batch, weights, fold_in(key, 0))
        if "errors" not in metrics:
            return state, metrics
        store = self.replay.prioritize(state.replay.store, rows, metrics["errors"], self.now(state))
        return state.changed(replay=Experience(store, state.replay.steps)), metrics

    def draw(self, state: ReplayState, key: Key) -> tuple[Batch, Array, Tree]:
        """Returns a batch in the unit that rewards are learned in, its rows' weights, and where those rows are."""
        batch, weights, rows = self.replay.sample(state.replay.store, key, self.now(state))
        if not hasattr(batch, "in_units"):  # a user's replay need only give the fields
            batch = Batch(*(getattr(batch, name) for name in Batch._fields))
        return batch.in_units(state.network.reward_unit), weights, rows

    def store(self, state: ReplayState, rollout: Rollout) -> ReplayState:
        state, rollout = self.as_stored(state, rollout)
        state = self.count(state, rollout)
        now = ScheduledSettings(
            self.settings, self.now(state).hyperparameters | {"reward_unit": state.network.reward_unit}
        )
        return state.changed(replay=Experience(self.replay.add(state.replay.store, rollout, now), state.replay.steps))

    def as_stored(self, state: Any, rollout: Rollout) -> tuple[Any, Rollout]:
        """Returns the state, and the rollout as the replay is to keep it."""
        return state, rollout

    def count(self, state: ReplayState, rollout: Rollout) -> ReplayState:
        new = rollout.valid[:, :: self.columns_per_env].sum(dtype=np.int32)
        stored, warmup_steps = state.replay.steps + new, self.settings.warmup_steps
        owed = state.steps_owed + at_most(new, stored - warmup_steps) * (stored > warmup_steps)
        replay = Experience(state.replay.store, at_most(stored))
        return self.watch(state, rollout).changed(replay=replay, steps_owed=owed, steps=at_most(state.steps + new))

    @property
    def columns_per_env(self) -> int:
        """Returns how many columns of a rollout each environment fills: its own, and its copies with hindsight."""
        return 1 + getattr(self.settings, "hindsight_goals", 0)

    def updates_due(self, state: ReplayState) -> tuple[ReplayState, Array]:
        due, owed = divmod(state.steps_owed, self.settings.update_period_steps)
        return state.changed(steps_owed=owed), due

    def init(self, network: TrainState, frame: Observation, key: Key) -> ReplayState:
        return ReplayState(**vars(super().init(network, frame, key))).changed(replay=Experience())

    def new_replay(self, frame: Observation, num_envs: int) -> Experience:
        if not num_envs:
            return Experience()
        store = self.replay.init(frame, num_envs, ScheduledSettings(self.settings, self.settings.hyperparameters_at(0)))
        if isinstance(store, Ring) and (controls := self.network.controls):
            store = store.replace(actions=np.zeros((*store.actions.shape[:2], controls.size), np.float32))
        return Experience(store)

    def check(self, spec: EnvSpec, num_envs: int) -> None:
        check_fits_in_memory(self.settings.replay_capacity, spec.blank())
        window = self.settings.frame_stack + 1 + self.settings.longest_window
        check_capacity(self.settings.replay_capacity, num_envs, window * self.columns_per_env)


def check_capacity(capacity: int, num_envs: int, window: int) -> None:
    if capacity < (least := num_envs * window):
        raise ValueError(f"replay_capacity must be at least {least:,} to hold a window of each of {num_envs} games")
