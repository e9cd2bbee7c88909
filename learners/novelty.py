"""`NoveltyLearner`: `DQNLearner` with a reward for seeing something new."""

from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.bonuses.counts import CellCounts
from jaxcade.handlers.bonuses.distillation import Distillation
from jaxcade.handlers.bonuses.first_visit import FirstVisit
from jaxcade.handlers.random_streams import new_stream
from jaxcade.learners.bases.base import also_batched
from jaxcade.learners.bases.presets import fitting_network
from jaxcade.learners.dqn import DQNLearner
from jaxcade.learners.novelty_settings import NoveltySettings
from jaxcade.networks.blueprint import map_shapes
from jaxcade.networks.model import File

_LOGGED_STEPS = 2_000


class NoveltyLearner(DQNLearner):
    """Takes `DQNLearner`'s arguments. The bonus goes into the replay's rewards, and never into a score.

    `bonus` may be replaced by any object with `visit`, `get_state` and `set_state`.
    """

    settings_class = NoveltySettings
    settings: NoveltySettings

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: NoveltySettings | None = None,
    ) -> None:
        NoveltySettings.check_kind(settings)
        super().__init__(skip_frame, num_actions, load, random_state, settings=settings)
        self.num_actions = num_actions
        self.bonus = self._new_bonus()
        self.new_novel_states = 0
        """Wholly new frames since a game last ended."""
        self._recent_bonus = 0.0
        self._novelty_in_passing = 0.0

    @property
    def frame_table(self) -> dict[int, int]:
        """The first-visit bonus's count for each frame's key."""
        return getattr(self.bonus, "table", {})

    @frame_table.setter
    def frame_table(self, table: dict[int, int]) -> None:
        self.bonus.table = table

    def shape_rewards(self, rollout: Rollout) -> np.ndarray:
        novelty = np.zeros(rollout.reward.shape)
        for t, valid in enumerate(rollout.valid):
            if valid.any():
                novelty[t, valid] = self._visit(jax.tree.map(lambda part: part[t, valid], rollout.successor))  # noqa: B023
        bonus = self.settings.bonus_scale * np.maximum(novelty, self._novelty_in_passing)
        if isinstance(self.bonus, FirstVisit):
            bonus *= rollout.reward == 0
        if steps := int(rollout.valid.sum()):
            share = min(1, steps / min(self._steps + steps, _LOGGED_STEPS))
            self._recent_bonus += (float(bonus.sum()) / steps - self._recent_bonus) * share
        return super().shape_rewards(rollout) + bonus

    def learn(self, rollout: Rollout) -> None:
        super().learn(rollout)
        if (rollout.terminated | rollout.truncated).any():
            self.new_novel_states = 0

    def metrics(self) -> dict[str, float | None]:
        """`bonus` is the mean per step, over about the last 2,000."""
        return super().metrics() | {"bonus": self._recent_bonus}

    def _visit(self, frames: Observation) -> np.ndarray:
        novelty = self.bonus.visit(frames)
        self.new_novel_states += int((novelty == 1).sum())
        return novelty

    def _new_bonus(self) -> Any:
        settings = self.settings
        if settings.bonus == "first-visit":
            return FirstVisit(settings.table_size)
        if settings.bonus == "count":
            return CellCounts(settings.table_size, settings.code_cells, settings.code_shades, settings.count_power)
        body = fitting_network(settings.environment) if settings.environment else "fast"
        return Distillation(self._blank_frame(), body, settings.hidden_units, new_stream(self.exp_handler.rng))

    # Callbacks

    def set_legal_actions(self, legal_actions: Any) -> None:
        super().set_legal_actions(legal_actions)
        self.num_actions = len(legal_actions)

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        """The first-visit bonus looks at every frame of the step. `shape_rewards` gets only the last."""
        if isinstance(self.bonus, FirstVisit):
            passing = slice(None if self.state_tm1 is None else -1)  # a game's first call ends no step
            earlier = map_shapes(lambda part: np.asarray(part)[passing], frames)
            self._novelty_in_passing = float(self._visit(earlier).max(initial=0))
        try:
            super().frames_processed(frames, action_performed, reward)
        finally:
            self._novelty_in_passing = 0.0

    @also_batched
    def game_over(self) -> None:
        super().game_over()
        self.new_novel_states = 0

    # State

    def get_state(self) -> dict[str, Any]:
        own = {"bonus": self.bonus.get_state(), "novel": self.new_novel_states, "recent_bonus": self._recent_bonus}
        return super().get_state() | own

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self.bonus.set_state(state["bonus"])
        self.new_novel_states, self._recent_bonus = state["novel"], state["recent_bonus"]
