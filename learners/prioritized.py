"""`PrioritizedExperienceLearner`: `DQNLearner` with a replay that favours the steps it gets most wrong."""

import functools
import os
from collections import deque
from typing import Any

import jax
import numpy as np

from jaxcade.envs.screens import SCREENS
from jaxcade.envs.spec import AtariProtocol
from jaxcade.handlers import PrioritizedDataSet, Rollout, TrainHandler
from jaxcade.learners.bases.base import also_batched
from jaxcade.learners.dqn import DQNLearner
from jaxcade.learners.prioritized_settings import PrioritizedSettings
from jaxcade.networks.cnn import CNN
from jaxcade.networks.model import File

_EARLY_FRAME = SCREENS["early"].shape
_LEGACY_REPLAY_FRAMES, _LEGACY_EPSILON_FRAMES = 1_000_000, 10_000


class PrioritizedExperienceLearner(DQNLearner):
    """Takes `DQNLearner`'s arguments.

    Without an environment it has the legacy library's first network, whose stack is the 86x80 frames of one step.
    """

    settings_class = PrioritizedSettings
    settings: PrioritizedSettings
    exp_handler: PrioritizedDataSet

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
        self._running_errors: tuple[jax.Array, np.ndarray] | None = None
        self._acted_on: deque[np.ndarray] = deque(maxlen=2)
        """The action values of steps that are not stored yet. A loop lags by one, so any older were abandoned."""

    def train_batch(self) -> jax.Array:
        self.finish_updates()  # so that this batch is drawn by the last one's errors
        n_step, beta = self.settings.n_step_at(self._steps), self.settings.beta_at(self._steps)
        size = self.train_handler.mini_batch
        batch, weights, slots = self.exp_handler.sample_by_priority(size, n_step, self.discount, beta)
        loss, errors = self.cnn.weighted_update(batch, weights)
        self._running_errors = errors, slots
        return loss

    def finish_updates(self) -> None:
        running, self._running_errors = self._running_errors, None
        super().finish_updates()
        if running:
            self.exp_handler.set_new_td_errors(*running)

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | {"beta": self.settings.beta_at(self._steps)}

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"acted_on": list(self._acted_on)}

    def set_state(self, state: dict[str, Any]) -> None:
        self._running_errors, self._acted_on = None, deque(state["acted_on"], self._acted_on.maxlen)
        super().set_state(state)

    def plot_tree(self, file: str | os.PathLike | None = None) -> None:
        """Draws the priorities in a window, or else to `file`, which without a display is `priorities.png`."""
        self.finish_updates()
        self.exp_handler.tree.plot(file)

    def _choose_each(self, values: np.ndarray) -> np.ndarray:
        if self.settings.first_priority == "estimate" and not self.settings.atoms:
            self._acted_on.append(np.asarray(values))
        return super()._choose_each(values)

    def _add_to_replay(self, rollout: Rollout) -> None:
        super()._add_to_replay(rollout)
        if self._acted_on and len(values := self._acted_on.popleft()) == rollout.action.size:
            self.exp_handler.note_values(rollout, values)
            self.exp_handler.estimate_errors(self.settings.n_step_at(self._steps), self.discount)

    def _new_replay(self, rng: np.random.RandomState, capacity: int, kind: Any = PrioritizedDataSet) -> Any:
        return super()._new_replay(rng, capacity, functools.partial(kind, alpha=self.settings.priority_alpha))

    # The legacy form

    @property
    def protocol(self) -> AtariProtocol | None:
        is_early = not self.cnn.environment and not self.settings.environment and self.cnn.inpShape[2:] == _EARLY_FRAME
        return AtariProtocol(frame_skip=self.cnn.frame_stack, screen="burst") if is_early else super().protocol

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        is_idle = self.state_tm1 is None or self.exp_handler.size < self.minimum_replay_size
        super().frames_processed(frames, action_performed, reward)
        if is_idle and self.exp_handler.bursts:  # the legacy schedule also counts the calls that train nothing
            self.action_handler.anneal()

    def _network_for_legacy_host(self, stack: int, num_actions: int, **options: Any) -> CNN:
        if self.settings.input_scaling != "none":
            return super()._network_for_legacy_host(stack, num_actions, **options)
        return CNN((None, stack, *_EARLY_FRAME), num_actions, untie_biases=True, **options)
