"""`NoveltyLearner`: `DQNLearner` with a reward for seeing something new."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.bonuses.counts import CellCounts
from jaxcade.handlers.bonuses.distillation import Distillation
from jaxcade.handlers.bonuses.first_visit import FirstVisit
from jaxcade.handlers.bonuses.holder import Bonus, BonusHolder
from jaxcade.learners.dqn import DQN, DQNLearner
from jaxcade.learners.off_policy import ReplayState
from jaxcade.learners.settings.novelty import NoveltySettings
from jaxcade.learners.settings.presets import fitting_network
from jaxcade.learners.shell.version_1 import upgrade_bonus
from jaxcade.networks.blueprint import map_shapes
from jaxcade.networks.parts import is_users, resolve
from jaxcade.networks.types import Array, File, Key, Part, Saved, Tree

_LOGGED_STEPS = 2_000


def running_mean(mean: Array, bonus: Array, steps: Array, steps_before: Array) -> Array:
    """Of the bonus for a step, over about the last 2,000. `bonus` is what `steps` more have earned."""
    return mean + (bonus.sum() - mean * steps) / (steps_before + steps).clip(1, _LOGGED_STEPS).clip(steps)


def with_bonus(rewards: Array, bonus: Array, largest: Array) -> tuple[Array, Array]:
    """Returns the rewards to learn from, and the largest reward so far, which is what a bonus of 1 is worth.

    Without scaled rewards that is None, and a bonus of 1 is worth a point.
    """
    if largest is None:
        return rewards + bonus, None
    largest = abs(rewards).max(initial=largest)
    return rewards / (largest + (largest == 0)) + bonus, largest


class NoveltyState(ReplayState):
    visits: Tree = None
    """The bonus's own state."""
    recent_bonus: Array = None
    largest_reward: Array = None


@dataclass(frozen=True, kw_only=True)
class Novelty(DQN):
    """The host loop adds the bonus in `shape_rewards` instead, where a subclass may change it."""

    bonus: Bonus | None = None

    def learn(self, state: ReplayState, rollout: Rollout, key: Key) -> ReplayState:
        assert self.bonus and isinstance(state, NoveltyState)
        visits, novelty = jax.lax.scan(self.bonus.visit, state.visits, rollout.successor)
        bonus = self.now(state).bonus_scale * novelty
        recent_bonus = running_mean(state.recent_bonus, bonus, bonus.size, state.steps)
        rewards, largest = with_bonus(rollout.reward, bonus, state.largest_reward)
        state = state.changed(visits=visits, recent_bonus=recent_bonus, largest_reward=largest)
        return super().learn(state, rollout._replace(reward=rewards), key)


class NoveltyLearner(DQNLearner):
    """Takes `DQNLearner`'s arguments. The bonus goes into the replay's rewards, and never into a score.

    Under the host loop, `bonus` may be replaced by any object with `visit`, `get_state` and `set_state`.
    """

    settings_class = NoveltySettings
    algorithm_class = Novelty
    _host_only = (*DQNLearner._host_only, "shape_rewards")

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
        self._largest_reward = 0.0 if self.settings.scale_rewards else None
        self._novelty_in_passing = 0.0

    @property
    def frame_table(self) -> dict[int, int]:
        """The first-visit bonus's count for each frame's key."""
        return getattr(self.bonus, "table", {})

    @frame_table.setter
    def frame_table(self, table: dict[int, int]) -> None:
        self.bonus.table = table

    def shape_rewards(self, rollout: Rollout) -> Array:
        if isinstance(rollout.reward, jax.core.Tracer):  # `Novelty.learn` adds the bonus
            return super().shape_rewards(rollout)
        novelty = np.zeros(rollout.reward.shape)
        for t, valid in enumerate(rollout.valid):
            if valid.any():
                novelty[t, valid] = self._visit(jax.tree.map(lambda part: part[t, valid], rollout.successor))  # noqa: B023
        scale = float(self.settings.value_at("bonus_scale", self._state.steps))
        bonus = scale * np.maximum(novelty, self._novelty_in_passing)
        if isinstance(self.bonus, FirstVisit):
            bonus *= rollout.reward == 0
        self._recent_bonus = float(running_mean(self._recent_bonus, bonus, rollout.valid.sum(), self._state.steps))
        rewards, largest = with_bonus(super().shape_rewards(rollout), bonus, self._largest_reward)
        self._largest_reward = jax.tree.map(float, largest)
        return rewards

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

    def _new_bonus(self) -> Part:
        settings = self.settings
        if settings.bonus == "first-visit":
            return FirstVisit(settings.table_size)
        if is_users(settings.bonus):
            if hasattr(bonus := resolve(settings.bonus, "bonus", "visit"), "get_state"):
                raise ValueError("this setting takes a pure bonus; one with a state of its own goes in `learner.bonus`")
            bonus = resolve(bonus, "bonus", "init")
        elif settings.bonus == "count":
            bonus = CellCounts(settings.table_size, settings.code_cells, settings.code_shades, settings.count_power)
        else:
            body = fitting_network(settings.environment) if settings.environment else "fast"
            bonus = Distillation(body, settings.hidden_units)
        return BonusHolder(bonus, self.exp_handler.blank(), self.cnn.next_key())

    # The compiled loop

    def _parts(self) -> dict[str, Part]:
        return super()._parts() | {"bonus": self.bonus.bonus if isinstance(self.bonus, BonusHolder) else None}

    def check_compiles(self, spec: EnvSpec) -> None:
        super().check_compiles(spec)
        if not isinstance(self.bonus, BonusHolder):
            raise ValueError(f"the {type(self.bonus).__name__} bonus keeps its state in Python; use the host loop")

    def lend(self) -> NoveltyState:
        recent_bonus, largest = jax.tree.map(np.float32, (self._recent_bonus, self._largest_reward))
        own = {"visits": self.bonus.state, "recent_bonus": recent_bonus, "largest_reward": largest}
        return NoveltyState(**vars(super().lend()), **own)

    def adopt(self, state: Any) -> None:
        super().adopt(ReplayState(**{name: getattr(state, name) for name in vars(self._state)}))
        self.bonus.state = state.visits
        self._recent_bonus, self._largest_reward = jax.tree.map(float, (state.recent_bonus, state.largest_reward))

    # Callbacks

    def set_legal_actions(self, legal_actions: Any) -> None:
        super().set_legal_actions(legal_actions)
        self.num_actions = len(legal_actions)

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

    def game_over(self) -> None:
        super().game_over()
        self.new_novel_states = 0

    # State

    def get_state(self) -> Saved:
        own = {"bonus": self.bonus.get_state(), "novel": self.new_novel_states, "recent_bonus": self._recent_bonus}
        return super().get_state() | own | {"largest_reward": self._largest_reward}

    def set_state(self, state: Saved) -> None:
        super().set_state(state)
        is_old = isinstance(self.bonus, BonusHolder) and "state" not in state["bonus"]
        self.bonus.set_state(upgrade_bonus(state["bonus"], self.bonus.state) if is_old else state["bonus"])
        self.new_novel_states, self._recent_bonus = state["novel"], state["recent_bonus"]
        self._largest_reward = state.get("largest_reward")
