"""DQN with a reward for seeing something new, and `NoveltyLearner`, which holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.bonuses.base import Bonus, InPython, novelty_of
from jaxcade.handlers.bonuses.counts import CellCounts
from jaxcade.handlers.bonuses.distillation import Distillation
from jaxcade.handlers.bonuses.first_visit import FirstVisit
from jaxcade.learners.dqn import DQN, DQNLearner
from jaxcade.learners.off_policy import ReplayState
from jaxcade.learners.settings.novelty import NoveltySettings
from jaxcade.learners.settings.presets import fitting_network
from jaxcade.networks.blueprint import map_shapes
from jaxcade.networks.optimizer import TrainState
from jaxcade.networks.parts import is_users, resolve
from jaxcade.networks.types import UNSET, Array, File, Key, Numeric, Part, Saved, Tree

_LOGGED_STEPS = 2_000
_IN_PASSING = "novelty_in_passing"
"""This key names the novelty of a step's earlier frames in a rollout's `info`."""


class NoveltyState(ReplayState):
    visits: Tree = None
    """`visits` is the bonus's own state."""
    recent_bonus: Numeric = UNSET
    """This is the mean bonus for a step, over about the last 2,000 steps."""
    largest_reward: Numeric | None = None
    """A bonus of 1 is worth the largest reward so far. Without scaled rewards this is None, and 1 is worth a point."""
    novel_frames: Numeric = UNSET
    """This counts the wholly new frames since a game last ended."""


@dataclass(frozen=True, kw_only=True)
class Novelty(DQN):
    """This algorithm is DQN that adds a novelty bonus to each reward as it is stored."""

    bonus: Bonus

    def init(self, network: TrainState, frame: Observation, key: Key) -> NoveltyState:
        largest = np.float32(0) if self.settings.scale_rewards else None
        own = {"visits": self.bonus.init(frame, key), "recent_bonus": np.float32(0), "novel_frames": np.int32(0)}
        return NoveltyState(**vars(super().init(network, frame, key)), **own, largest_reward=largest)

    def as_stored(self, state: NoveltyState, rollout: Rollout) -> tuple[NoveltyState, Rollout]:
        visits, novelty = novelty_of(self.bonus, state.visits, rollout.successor, rollout.valid)
        bonus = self.now(state).bonus_scale * novelty.clip((rollout.info or {}).get(_IN_PASSING, -np.inf))
        if isinstance(getattr(self.bonus, "bonus", None), FirstVisit):  # the legacy rule
            bonus *= rollout.reward == 0
        rewards, largest, steps = rollout.reward, state.largest_reward, rollout.valid.sum()
        if largest is not None:
            largest = (xp := rewards.__array_namespace__()).maximum(xp.abs(rewards).max(), largest).astype(np.float32)
            rewards = rewards / (largest + (largest == 0))
        change = (bonus.sum() - state.recent_bonus * steps) / (state.steps + steps).clip(1, _LOGGED_STEPS).clip(steps)
        novel = (state.novel_frames + (novelty == 1).sum()) * ~(rollout.terminated | rollout.truncated).any()
        counts = {
            "recent_bonus": (state.recent_bonus + change).astype(np.float32),
            "novel_frames": novel.astype(np.int32),
        }
        return state.changed(visits=visits, largest_reward=largest, **counts), rollout._replace(reward=rewards + bonus)


class NoveltyLearner(DQNLearner):
    """This learner is `DQNLearner` with a novelty bonus, and takes the same arguments.

    The bonus goes into the replay's rewards, and never into a score. Under the host loop, `bonus` may be replaced by
    any object with `visit`, `get_state` and `set_state`.
    """

    settings_class = NoveltySettings
    algorithm_class = Novelty
    _in_passing: Array | None = None

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | None = None,
        random_state: np.random.RandomState | None = None,
        *,
        settings: NoveltySettings | None = None,
    ) -> None:
        super().__init__(skip_frame, num_actions, load, random_state, settings=settings)
        self.num_actions, self.bonus = num_actions, self._new_bonus()

    def _new_bonus(self) -> Part:
        settings = self.settings
        if settings.bonus == "first-visit":
            return FirstVisit(settings.table_size)
        if settings.bonus == "count":
            return CellCounts(settings.table_size, settings.code_cells, settings.code_shades, settings.count_power)
        if not is_users(settings.bonus):
            return Distillation(
                fitting_network(settings.environment) if settings.environment else "fast", settings.hidden_units
            )
        if hasattr(bonus := resolve(settings.bonus, "bonus", "visit"), "get_state"):
            raise ValueError("this setting takes a pure bonus; one with a state of its own goes in `learner.bonus`")
        return resolve(bonus, "bonus", "init")

    @property
    def _keeps_its_own_state(self) -> bool:
        return hasattr(self.bonus, "get_state")

    def parts(self) -> dict[str, Part]:
        return super().parts() | self._bonus_part()

    def _host_parts(self) -> dict[str, Part]:
        return self._bonus_part() | super()._host_parts()

    def _bonus_part(self) -> dict[str, Part]:
        return {"bonus": InPython(self.bonus) if self._keeps_its_own_state else self.bonus}

    def host_only_part(self) -> str:
        own = f"the {type(self.bonus).__name__} bonus keeps its state in Python" * self._keeps_its_own_state
        return own or super().host_only_part()

    def metrics(self) -> dict[str, float | None]:
        """Returns DQN's metrics and `bonus`, the mean bonus for a step over about the last 2,000."""
        return super().metrics() | {"bonus": float(self.state.recent_bonus)}

    def get_state(self) -> Saved:
        return super().get_state() | {"bonus": self.bonus.get_state() if self._keeps_its_own_state else None}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        if self._keeps_its_own_state:
            self.bonus.set_state(state["bonus"])

    # The legacy form

    @property
    def frame_table(self) -> dict[int, int]:
        """Returns the first-visit bonus's count for each frame's key."""
        return getattr(self.bonus, "table", {})

    @frame_table.setter
    def frame_table(self, table: dict[int, int]) -> None:
        self.bonus.table = table

    @property
    def new_novel_states(self) -> int:
        """Returns the number of wholly new frames since a game last ended."""
        return int(self.state.novel_frames)

    @new_novel_states.setter
    def new_novel_states(self, count: int) -> None:
        self.state = self.state.changed(novel_frames=np.int32(count))

    def set_legal_actions(self, legal_actions: Sequence[int]) -> None:
        super().set_legal_actions(legal_actions)
        self.num_actions = len(legal_actions)

    def frames_processed(self, frames: Any, action_performed: int, reward: float) -> None:
        """Receives a step's frames. The first-visit bonus looks at all of them, where the others get only the last."""
        if isinstance(self.bonus, FirstVisit):
            passing = slice(None if self.state_tm1 is None else -1)  # a game's first call ends no step
            novelty = self.bonus.visit(map_shapes(lambda part: np.asarray(part)[passing], frames))
            self.new_novel_states, self._in_passing = self.new_novel_states + novelty.sum(), novelty.max(initial=0)
        try:
            super().frames_processed(frames, action_performed, reward)
        finally:
            self._in_passing = None

    def shaped(self, rollout: Rollout) -> Rollout:
        rollout = super().shaped(rollout)
        return rollout._replace(info={_IN_PASSING: self._in_passing}) if self._in_passing else rollout

    def game_over(self) -> None:
        super().game_over()
        self.new_novel_states = 0
