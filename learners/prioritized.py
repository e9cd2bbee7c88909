"""`PrioritizedExperienceLearner`: `DQNLearner` with a replay that favours the steps it gets most wrong."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.envs.screens import SCREENS
from jaxcade.envs.spec import AtariProtocol
from jaxcade.handlers import PrioritizedDataSet, Rollout, TrainHandler
from jaxcade.handlers.replay.ring import PrioritizedReplay
from jaxcade.learners.dqn import DQNLearner
from jaxcade.learners.settings.prioritized import PrioritizedSettings
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.cnn import CNN
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, File, Key, Part, Saved

_EARLY_FRAME = SCREENS["early"].shape
_LEGACY_REPLAY_FRAMES, _LEGACY_EPSILON_FRAMES = 1_000_000, 10_000


@dataclass(frozen=True)
class _ThroughPrioritizedDataSet:
    """The host loop's form of `PrioritizedReplay`. Errors wait in `running`, as reading them waits for the update."""

    dataset: PrioritizedDataSet
    running: list[tuple[Array, Array]]

    def add(self, store: None, rollout: Rollout, now: Now) -> None:
        self.dataset.alpha = float(now.numbers.get("priority_alpha", self.dataset.alpha))
        self.dataset.add_rollout(rollout)
        if now.estimates_priorities and rollout.extras is not None and rollout.extras.shape[:2] == rollout.action.shape:
            self.dataset.note_values(rollout, rollout.extras[-1])
            self.dataset.estimate_errors(int(now.n_step), float(now.discount), float(now.reward_unit))

    def sample(self, store: None, key: Key, now: Now) -> tuple[Batch, Array, Array]:
        window = int(now.n_step), float(now.discount)
        return self.dataset.sample_by_priority(now.batch_size, *window, float(now.priority_beta))

    def prioritize(self, store: None, slots: Array, errors: Array, now: Now) -> None:
        self.running.append((errors, slots))


class PrioritizedExperienceLearner(DQNLearner):
    """Takes `DQNLearner`'s arguments.

    Without an environment it has the legacy library's first network, whose stack is the 86x80 frames of one step.
    """

    settings_class = PrioritizedSettings
    exp_handler: PrioritizedDataSet
    _pure_replay = PrioritizedReplay

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: PrioritizedSettings | None = None,
    ) -> None:
        PrioritizedSettings.check_kind(settings)
        if settings is None and skip_frame >= 1:
            settings = self.settings_class(
                replay_capacity=_LEGACY_REPLAY_FRAMES // skip_frame, epsilon_steps=_LEGACY_EPSILON_FRAMES // skip_frame
            )
        super().__init__(skip_frame, num_actions, load, random_state, settings=settings)
        self.train_handler = TrainHandler(self.settings.batch_size, num_actions)
        self.train_handler.costList = self.costList
        self._running_errors: list[tuple[Array, Array]] = []

    def _through_exp_handler(self) -> Part:
        return _ThroughPrioritizedDataSet(self.exp_handler, self._running_errors)

    def _change(self, settings: Any, changes: dict[str, Any]) -> None:
        super()._change(settings, changes)
        self.train_handler.mini_batch = changes.get("batch_size", self.train_handler.mini_batch)
        if "priority_alpha" in changes:
            self.exp_handler.alpha = float(settings.value_at("priority_alpha", self._state.steps))

    def _set_by_hand(self) -> dict[str, Any]:
        return super()._set_by_hand() | {"batch_size": self.train_handler.mini_batch}

    def train_batch(self) -> jax.Array:
        self.finish_updates()  # so that this batch is drawn by the last one's errors
        return super().train_batch()

    def finish_updates(self) -> None:
        running, self._running_errors[:] = list(self._running_errors), []
        super().finish_updates()
        for errors, slots in running:
            self.exp_handler.set_new_td_errors(errors, slots)

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | {"beta": float(self.settings.beta_at(int(self._state.steps)))}

    def set_state(self, state: Saved) -> None:
        self._running_errors.clear()
        super().set_state(state)

    def plot_tree(self, file: str | os.PathLike | None = None) -> None:
        """Draws the priorities in a window, or else to `file`, which without a display is `priorities.png`."""
        self.finish_updates()
        self.exp_handler.tree.plot(file)

    def _new_replay(self, rng: np.random.RandomState, capacity: int, kind: Any = PrioritizedDataSet) -> Any:
        alpha = float(self.settings.value_at("priority_alpha", 0))
        return super()._new_replay(rng, capacity, functools.partial(kind, alpha=alpha))

    # The legacy form

    @property
    def protocol(self) -> AtariProtocol | None:
        is_early = not self.cnn.environment and not self.settings.environment and self.cnn.inpShape[2:] == _EARLY_FRAME
        return AtariProtocol(frame_skip=self.cnn.frame_stack, screen="burst") if is_early else super().protocol

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        is_idle = self.state_tm1 is None or self.exp_handler.size < self.minimum_replay_size
        super().frames_processed(frames, action_performed, reward)
        if is_idle and self.exp_handler.bursts:  # the legacy schedule also counts the calls that train nothing
            self.action_handler.anneal()

    def _legacy_network(self, stack: int, num_actions: int, **options: Any) -> CNN:
        if self.settings.input_scaling != "none":
            return super()._legacy_network(stack, num_actions, **options)
        return CNN((None, stack, *_EARLY_FRAME), num_actions, untie_biases=True, **options)
