"""`PrioritizedExperienceLearner`: `DQNLearner` with a replay that favours the steps it gets most wrong."""

import functools
import os
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.envs.observations.screens import SCREENS
from jaxcade.envs.spec import AtariProtocol
from jaxcade.handlers import DataSet, PrioritizedDataSet, TrainHandler
from jaxcade.handlers.replay.on_host import PrioritizedHostReplay
from jaxcade.handlers.replay.ring import PrioritizedReplay
from jaxcade.learners.dqn import DQN, DQNLearner
from jaxcade.learners.legacy.q_callbacks import new_dataset
from jaxcade.learners.settings.prioritized import PrioritizedSettings
from jaxcade.networks.cnn import CNN
from jaxcade.networks.types import Array, File, Saved

_EARLY_FRAME = SCREENS["early"].shape
_LEGACY_REPLAY_FRAMES, _LEGACY_EPSILON_FRAMES = 1_000_000, 10_000


@dataclass(frozen=True, kw_only=True)
class PrioritizedDQN(DQN):
    usual_replay = PrioritizedReplay


class PrioritizedExperienceLearner(DQNLearner):
    """This learner is `DQNLearner` with prioritised replay, and takes the same arguments.

    Without an environment it has the legacy library's first network, whose stack is the 86x80 frames of one step.
    """

    settings_class = PrioritizedSettings
    exp_handler: PrioritizedDataSet
    algorithm_class = PrioritizedDQN
    _replay_takes_values = True  # always, so that estimates which begin in mid-run go with the right steps

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: PrioritizedSettings | None = None,
    ) -> None:
        super().__init__(skip_frame, num_actions, load, random_state, settings=settings)
        self.train_handler = TrainHandler(self.settings.batch_size, num_actions)
        self.train_handler.costList = self.costList
        self._running_errors: list[tuple[Array, Array]] = []

    def _legacy_settings(self, skip_frame: int) -> PrioritizedSettings:
        frames = max(skip_frame, 1)
        return self.settings_class(
            replay_capacity=_LEGACY_REPLAY_FRAMES // frames, epsilon_steps=_LEGACY_EPSILON_FRAMES // frames
        )

    def _host_replay(self) -> PrioritizedHostReplay:
        return PrioritizedHostReplay(self.exp_handler, self._running_errors)

    def _change(self, settings: Any, changes: dict[str, Any]) -> None:
        super()._change(settings, changes)
        self.train_handler.mini_batch = changes.get("batch_size", self.train_handler.mini_batch)
        if "priority_alpha" in changes:
            self.exp_handler.alpha = float(settings.value_at("priority_alpha", self.state.steps))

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
        return super().metrics() | {"beta": float(self.settings.beta_at(int(self.state.steps)))}

    def set_state(self, state: Saved) -> None:
        self._running_errors.clear()
        super().set_state(state)

    def plot_tree(self, file: str | os.PathLike | None = None) -> None:
        """Draws the priorities in a window, or else to `file`, which without a display is `priorities.png`."""
        self.finish_updates()
        self.exp_handler.tree.plot(file)

    def _new_dataset(self, rng: np.random.RandomState) -> DataSet:
        kind = functools.partial(PrioritizedDataSet, alpha=float(self.settings.value_at("priority_alpha", 0)))
        return new_dataset(self, rng, self.settings.replay_capacity, kind)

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
        if options["settings"].input_scaling != "none":
            return super()._legacy_network(stack, num_actions, **options)
        return CNN((None, stack, *_EARLY_FRAME), num_actions, untie_biases=True, **options)
