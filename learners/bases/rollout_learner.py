"""The legacy callbacks for learners that learn from whole rollouts."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.learners.bases.base import BatchedLearner, also_batched, newest_frame
from jaxcade.learners.bases.mixins import HasNetwork, LearnsFromRewards


@dataclass
class _Lane:
    memory: Any
    frame: Observation = None
    """What the next action is chosen on. None between games."""
    first: bool = True
    undecided: Any = None
    """The memory from before an action that has been chosen and not yet played."""
    steps: list[Rollout] = field(default_factory=list)
    start: Any = None
    """The memory from before those steps."""


class RolloutLearner(HasNetwork, LearnsFromRewards, BatchedLearner, ABC):
    """The callbacks play one environment through `act` and `learn`.

    They hear of an ending only afterwards, so a full rollout is learned from when the next step arrives.
    """

    rollout_steps: int
    overlaps = False  # it learns from what its present weights played
    _lane: _Lane | None = None

    @abstractmethod
    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        """A subclass calls this, and returns the blank memory."""
        self._spec, self._lane = spec, None

    @abstractmethod
    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]: ...

    @abstractmethod
    def learn(self, rollout: Rollout) -> None: ...

    def finish_updates(self) -> None:
        """`learn` leaves nothing running."""

    def _outcomes(self, rollout: Rollout) -> dict[str, Any]:
        """The rollout in the terms of a `Segment`, as NumPy's arrays or as JAX's."""
        xp: Any = rollout.first.__array_namespace__()
        rollout = self._as_learned(rollout)
        terminal = rollout.terminated | rollout.life_lost
        is_cut = xp.concat([rollout.first[1:] | ~rollout.valid[1:], xp.ones_like(terminal[:1])])
        return {
            **{name: getattr(rollout, name) for name in ("observation", "first", "successor", "valid")},
            "action": rollout.action.astype(np.int32),
            "reward": xp.asarray(rollout.reward, dtype=np.float32),
            "terminal": terminal,
            "stop": terminal | rollout.truncated | is_cut,
        }

    # Callbacks

    def meet(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit."""
        if self._lane is None or spec != self._spec:
            memory = self.prepare(spec, 1)
            self._lane = _Lane(memory)

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        lane: Any = self._open_lane()
        newest = np.array(frames) if self._spec.gives_bursts else newest_frame(frames)
        if lane.frame is not None:
            if lane.undecided is None:  # the script chose by itself
                RolloutLearner.get_game_action(self)
            if len(lane.steps) >= self.rollout_steps:
                steps, lane.steps = lane.steps, []
                self._learn_from(lane.start, Rollout.join(steps))
            lane.start = lane.start if lane.steps else lane.undecided
            action = self._spec.actions.index(getattr(action_performed, "value", action_performed))
            lane.steps.append(Rollout.of_one(lane.frame, action, float(reward), newest, first=lane.first))
            lane.first, lane.undecided = False, None
        lane.frame = newest

    @also_batched
    def get_game_action(self, game_input: Any = None) -> Any:
        lane = self._open_lane()
        if lane.frame is None:
            return self._spec.actions[0]
        self._undo_decision(lane)
        observation, lane.undecided = jax.tree.map(lambda part: part[None], lane.frame), lane.memory
        indices, lane.memory = self.act(lane.memory, observation, np.array([lane.first]))
        return self._spec.actions[indices[0]]

    @also_batched
    def life_lost(self) -> None:
        self._mark("life_lost")

    @also_batched
    def episode_cut(self) -> None:
        self._mark("truncated")
        self._close_game()

    @also_batched
    def game_over(self) -> None:
        self._mark("terminated")
        self._close_game()

    @also_batched
    def episode_started(self) -> None:
        self._close_game()

    @property
    def _is_in_a_game(self) -> bool:
        return self._lane is not None and self._lane.frame is not None

    def _open_lane(self) -> _Lane:
        if self._lane is None:
            if not self.cnn.environment:
                raise ValueError("this learner does not know what it plays; use GameHandler, or call `meet` first")
            self.meet(EnvSpec.from_json(self.cnn.environment))
        assert self._lane
        return self._lane

    def _mark(self, flag: str) -> None:
        if self._lane and not self._lane.first:
            getattr(self._lane.steps[-1], flag)[:] = True

    def _close_game(self) -> None:
        if self._lane:
            self._undo_decision(self._lane)
            self._lane.frame, self._lane.first = None, True

    def _undo_decision(self, lane: _Lane) -> None:
        if lane.undecided is not None:
            lane.memory, lane.undecided = lane.undecided, None
            self._forget_last_act()

    def _forget_last_act(self) -> None:
        pass

    def _learn_from(self, memory: Any, rollout: Rollout) -> None:
        self.learn(rollout)

    # State

    def get_state(self) -> dict[str, Any]:
        lane = self._lane and vars(self._lane) | {"steps": [step._asdict() for step in self._lane.steps]}
        return {"cnn": self.cnn.get_state(), "lane": jax.tree.map(np.array, lane)}

    def set_state(self, state: dict[str, Any]) -> None:
        self.cnn.set_state(state["cnn"])
        self._lane = None
        if lane := jax.tree.map(np.array, state.get("lane")):
            self._spec = EnvSpec.from_json(self.cnn.environment)
            self._lane = _Lane(**lane | {"steps": [Rollout(**step) for step in lane["steps"]]})
