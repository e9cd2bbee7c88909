"""`Player`: whatever plays by a network, with the adapter from the legacy callbacks onto `act` and `learn`."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers.rollout import Rollout, learns
from jaxcade.learners.shell.base import BatchedLearner, newest_frame
from jaxcade.learners.shell.fitting import blank_stacks, check_actions, note_environment, protocol_of
from jaxcade.networks.model import Model
from jaxcade.networks.types import File, Tree


@dataclass
class Lane:
    """The one game that the callbacks play."""

    memory: Tree
    frame: Observation = None
    """What the next action is chosen on. None between games."""
    first: bool = True
    undecided: Tree = None
    """The memory from before an action that has been chosen and not yet played."""
    steps: list[Rollout] = field(default_factory=list)
    start: Tree = None
    """The memory from before those steps."""


class Player(BatchedLearner):
    """The callbacks hear of an ending only afterwards, so a full rollout waits for the next step or the game's end."""

    cnn: Any
    rollout_steps: int
    _actions: tuple[int, ...] = ()
    _lane: Lane | None = None
    _met: EnvSpec | None = None

    @property
    def protocol(self) -> AtariProtocol | None:
        """How Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def save(self, file: File) -> None:
        """Writes the network, and all that evaluating it needs."""
        self.cnn.save(file)

    def set_legal_actions(self, legal_actions: Any) -> None:
        if isinstance(self.cnn, Model) and np.ndim(legal_actions) == 1:
            check_actions(self.cnn, len(legal_actions))
        if handler := getattr(self, "action_handler", None):
            handler.set_legal_actions(legal_actions)
        self._actions = tuple(int(getattr(action, "value", action)) for action in legal_actions)

    # Batches

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Refuses an environment that the network does not fit. Returns blank memory for that many copies."""
        self._fit(spec)
        if not spec.controls:
            self.set_legal_actions(spec.actions)
        self._met, self._lane = None, None
        return self._blank_memory(num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        raise NotImplementedError

    def _fit(self, spec: EnvSpec) -> None:
        note_environment(self.cnn, spec)

    def _blank_memory(self, num_envs: int) -> Tree:
        return blank_stacks(self.cnn, num_envs), getattr(self.cnn, "blank_cell", lambda _: None)(num_envs)

    # Callbacks

    def meet(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit."""
        if self._lane is None or spec != (self._met or spec):
            self._lane = Lane(self.prepare(spec, 1))
        self._met = spec

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        lane = self._open_lane()
        newest = np.array(frames) if self._sees_bursts else newest_frame(frames)
        if lane.frame is not None:
            if lane.undecided is None:  # the script chose by itself
                Player.get_game_action(self)
            if learns(self):
                self._hand_over(lane)
                lane.start = lane.start if lane.steps else lane.undecided
                action = self._actions.index(getattr(action_performed, "value", action_performed))
                lane.steps.append(Rollout.of_one(lane.frame, action, float(reward), newest, first=lane.first))
            lane.first, lane.undecided = False, None
        lane.frame = newest

    def get_game_action(self, game_input: Any = None) -> Any:
        lane = self._open_lane()
        self._take_input(game_input, lane.frame, lane.undecided is None)
        if lane.frame is None:
            return np.int64(self._actions[0])
        self._undo_decision(lane)
        observation, lane.undecided = jax.tree.map(lambda part: part[None], lane.frame), lane.memory
        indices, lane.memory = self.act(lane.memory, observation, np.array([lane.first]))
        return np.int64(self._actions[indices[0]])

    def life_lost(self) -> None:
        self._mark("life_lost")

    def episode_cut(self) -> None:
        self._mark("truncated")
        self._close_game()

    def game_over(self) -> None:
        self._mark("terminated")
        self._close_game()

    def episode_started(self) -> None:
        self._close_game()

    @property
    def _sees_bursts(self) -> bool:
        return bool((protocol := self.protocol) and protocol.screen == "burst")

    @property
    def _is_in_a_game(self) -> bool:
        return self._lane is not None and self._lane.frame is not None

    def _open_lane(self) -> Lane:
        if not isinstance(form := getattr(self.cnn, "action_form", 0), int):
            raise ValueError(f"the legacy callbacks take action indices, and this learner has {form}; use a loop")
        self._actions = self._actions or tuple((self.cnn.environment or {}).get("actions", ()))
        if not self._actions:
            raise ValueError("the legal actions are not known yet; use GameHandler, or call set_legal_actions first")
        self._lane = self._lane or Lane(self._blank_memory(1))
        return self._lane

    def _mark(self, flag: str) -> None:
        if self._lane and self._lane.steps and not self._lane.first:
            getattr(self._lane.steps[-1], flag)[:] = True

    def _close_game(self) -> None:
        if lane := self._lane:
            self._undo_decision(lane)
            lane.frame, lane.first = None, True
            self._hand_over(lane)

    def _undo_decision(self, lane: Lane) -> None:
        if lane.undecided is not None:
            lane.memory, lane.undecided = lane.undecided, None
            self.forget_last_act()

    def _hand_over(self, lane: Lane) -> None:
        if lane.steps and len(lane.steps) >= self.rollout_steps:
            steps, lane.steps = lane.steps, []
            self._learn_from(lane.start, Rollout.join(steps))

    def forget_last_act(self) -> None:
        """The action that `act` last chose will not be played."""

    def _learn_from(self, memory: Tree, rollout: Rollout) -> None:
        """`memory` is from before the rollout's first step."""
