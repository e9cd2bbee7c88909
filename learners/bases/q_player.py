"""What the DQN learner and its tester share: playing from action values, in batches or by callback."""

from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, DataSet
from jaxcade.learners.bases.base import BatchedLearner, also_batched, newest_frame
from jaxcade.learners.bases.fitting import blank_stacks, check_actions, note_environment
from jaxcade.learners.bases.mixins import HasNetwork
from jaxcade.networks.cnn import CNN, QModel
from jaxcade.networks.model import File
from jaxcade.networks.recurrent import RecurrentModel


class QPlayer(HasNetwork, BatchedLearner):
    """Loops call `prepare` and `act`. The callbacks are an adapter onto the same parts, for one environment."""

    cnn: CNN
    action_handler: ActionHandler
    exp_handler: DataSet
    skip_frame: int
    state_tm1: Observation
    """The frame that the next action is chosen on. It is stored once that action's reward is known."""
    latest_outputs: np.ndarray
    """The values behind the last `act`."""
    _skipped_by_callbacks = "act", "learn"

    def meet(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit, and notes any other for the weights file."""
        note_environment(self.cnn, spec, self.protocol, self._blank_frame())

    # Batches

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        self.meet(spec)
        self.set_legal_actions(spec.actions)
        return blank_stacks(spec, self.exp_handler.phi_length, num_envs)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        self.latest_outputs, memory = self.cnn.observe(memory, observation, first, **self._noise())
        return self._choose_each(self.latest_outputs), memory

    def _choose_each(self, values: np.ndarray) -> np.ndarray:
        return self.action_handler.get_actions(values)

    def _noise(self) -> dict[str, int]:
        """The keyword that makes noisy layers draw. Without it they play by their means."""
        return {}

    # Callbacks

    def set_legal_actions(self, legal_actions: Any) -> None:
        if np.ndim(legal_actions) == 1:
            check_actions(self.cnn, len(legal_actions))
        self.action_handler.set_legal_actions(legal_actions)

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        action = self.action_handler.game_action_to_action_ind(action_performed)
        newest = self._burst(frames)[0] if self.exp_handler.bursts else newest_frame(frames)
        if self.state_tm1 is not None:
            self._remember(self.state_tm1, action, reward, newest)
        self.state_tm1 = newest

    @also_batched
    def get_game_action(self, game_input: Any = None) -> np.integer:
        if game_input is not None and self.exp_handler.bursts:
            self.state_tm1 = self._burst(game_input)[0]
        frame = self._blank_frame() if self.state_tm1 is None else self.state_tm1
        return self._choose(self.get_action(jax.tree.map(lambda stack: stack[None], self.exp_handler.phi(frame))))

    def _choose(self, values: np.ndarray) -> np.integer:
        return self.action_handler.action_vect_to_game_action(values)

    @also_batched
    def get_action(self, processed_screens: Any) -> np.ndarray:
        """The action values of a batch of one stack."""
        stacks = self._burst(processed_screens) if self.exp_handler.bursts else processed_screens
        return self.cnn.get_output(stacks, **self._noise())[0]

    @also_batched
    def game_over(self) -> None:
        self.exp_handler.add_terminal()
        self._forget_frame()

    @also_batched
    def episode_cut(self) -> None:
        self.exp_handler.add_cut(self.state_tm1)
        self._forget_frame()

    @also_batched
    def episode_started(self) -> None:
        self.exp_handler.add_cut()
        self._forget_frame()

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        self.exp_handler.add_sample(frame, int(action), reward, False)

    def _forget_frame(self) -> None:
        self.state_tm1 = None

    def _burst(self, frames: Any) -> np.ndarray:
        """A step's frames, as bytes or as floats from 0 to 1, in the form that the network takes."""
        frames, shape = np.asarray(frames), self.cnn.inpShape[1:]
        if frames.shape[-3:] != shape:
            raise ValueError(f"this network takes a step's frames in the shape {shape}, not {frames.shape}")
        floats = frames.astype(np.float32) / (255 if frames.dtype.kind in "iu" else 1)
        if not 0 <= floats.min() <= floats.max() <= 1:
            raise ValueError(f"frames must be bytes, or floats from 0 to 1, not from {frames.min()} to {frames.max()}")
        return floats.reshape(-1, *shape)

    # Construction

    def _load(self, source: File | QModel, num_actions: int, **options: Any) -> CNN:
        if isinstance(source, RecurrentModel):
            raise TypeError("PolicyTester plays the `cnn` of an A3C, PPO or PQN learner")
        cnn = source.as_cnn() if isinstance(source, QModel) else CNN.from_file(source, **options)
        check_actions(cnn, num_actions)
        return cnn

    def _new_replay(self, rng: np.random.RandomState, capacity: int, kind: Any = DataSet) -> Any:
        """For the frames and the stack that the network takes."""
        if self.protocol and self.protocol.screen == "burst":
            frame = np.zeros(self.cnn.inpShape[1:], np.float32)
            return kind(*frame.shape[:0:-1], rng, capacity, 1, frame=frame, bursts=True)
        frame = _frame_of(self.cnn)
        height, width = (*jax.tree.leaves(frame)[0].shape, 1)[:2]
        return kind(width, height, rng, capacity, self.cnn.frame_stack, frame=frame)

    def _blank_frame(self) -> Observation:
        return self.exp_handler.blank()


def _frame_of(cnn: CNN) -> Observation:
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).blank()
    if isinstance(cnn.inpShape, dict):
        return {name: np.zeros(shape[2:], np.float32) for name, shape in cnn.inpShape.items()}
    is_bytes = len(cnn.inpShape) > 3 and cnn.settings.input_scaling != "none"
    return np.zeros(cnn.inpShape[2:], np.uint8 if is_bytes else np.float32)
