"""What PQN and PPO share: they learn from each rollout in a few passes, under any loop."""

from typing import Any

import jax
import numpy as np
from flax import serialization

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.compiled.program import Program, check_compiles
from jaxcade.handlers.random_streams import stream_state
from jaxcade.learners.bases.fitted import FittedLearner
from jaxcade.learners.bases.fitting import blank_stacks, note_environment
from jaxcade.learners.bases.rollout_learner import RolloutLearner
from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.algorithms.draws import new_keys
from jaxcade.networks.algorithms.on_policy import Course, Played
from jaxcade.networks.calibration import WarmUp

Tree = Any


class OnPolicyLearner(FittedLearner, RolloutLearner):
    """A variant overrides `shape_rewards`."""

    def _set_up(self, environment: EnvSpec) -> None:
        self.rollout_steps = self.settings.rollout_steps
        self.skip_frame = environment.frame_skip
        frame = environment.blank()[0] if environment.gives_bursts else environment.blank()
        figures: Any = dict.fromkeys(self.cnn.algorithm.figure_names, np.float32(0))
        self._course = Course(
            WarmUp.blank(frame, self.cnn.needs_calibration), np.int32(0), new_keys(self._rng, 1)[0], figures
        )
        self._notes: list[Tree] = []
        """From `act`, for each step that `learn` has not had yet."""

    # The host loop

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        super().prepare(spec, num_envs)
        note_environment(self.cnn, spec)
        self._notes = []
        stacks = blank_stacks(spec, self.cnn.frame_stack, num_envs)
        return stacks, self.cnn.blank_cell(num_envs), new_keys(self._rng, num_envs)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        actions, memory, notes = self._act(self._lend(), memory, observation, first)
        self._notes.append(notes)
        return np.asarray(actions), memory

    def learn(self, rollout: Rollout) -> None:
        """Takes the steps that `act` chose, in their order."""
        if len(self._notes) < (ticks := len(rollout.action)):
            raise ValueError(f"{type(self).__name__} learns only from its own play, and has not chosen these actions")
        notes, self._notes = self._notes[:ticks], self._notes[ticks:]
        self._take_back(self._learn(self._lend(), rollout, jax.tree.map(lambda *steps: np.stack(steps), *notes)))

    def _forget_last_act(self) -> None:
        self._notes.pop()

    # The pure functions behind both loops

    def program(self, spec: EnvSpec, num_envs: int) -> Program:
        check_compiles(self, OnPolicyLearner, spec, ("act", "learn"))
        return _Program(self, self.prepare(spec, num_envs))

    def _lend(self) -> tuple[TrainState, Course]:
        return self.cnn.train_state, self._course

    def _take_back(self, state: tuple[TrainState, Course]) -> None:
        self.cnn.accept(state[0])
        self._course, self.cnn.needs_calibration = state[1], bool(state[1].warm_up.is_on)

    def _act(self, state: tuple[TrainState, Course], *seen: Tree) -> tuple[Any, Tree, Tree]:
        return self.cnn.algorithm.act(state[0].variables, state[1].steps, *seen)

    def _learn(self, state: tuple[TrainState, Course], rollout: Rollout, notes: Tree) -> tuple[TrainState, Course]:
        return self.cnn.algorithm.learn(*state, Played(**self._outcomes(rollout), notes=notes), self.cnn.discount)

    # Reporting and state

    def metrics(self) -> dict[str, float | None]:
        """Figures for a log, as means over the last rollout's updates."""
        figures = {name: float(value) if self.cnn.updates else None for name, value in self._course.figures.items()}
        return {"updates": self.cnn.updates, **dict(sorted(figures.items()))}

    def get_state(self) -> dict[str, Any]:
        arrays = {"course": serialization.to_state_dict(self._course), "notes": self._notes}
        return super().get_state() | jax.tree.map(np.array, arrays) | {"rng": stream_state(self._rng)}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._course, self._notes = serialization.from_state_dict(self._course, state["course"]), list(state["notes"])
        self._rng.set_state(state["rng"])


class _Program:
    def __init__(self, learner: OnPolicyLearner, memory: Tree) -> None:
        self._learner, self._memory, self.rollout_steps = learner, memory, learner.rollout_steps
        self.lend, self.act = learner._lend, learner._act

    def blank_memory(self) -> Tree:
        return self._memory

    def take_back(self, state: Tree, steps: int) -> None:
        self._learner._take_back(state)

    def learn(self, state: Tree, memory: Tree, rollout: Rollout, notes: Tree) -> tuple[Tree, Tree]:
        return self._learner._learn(state, rollout, notes), memory
