"""The legacy contract of `DQNLearner` and `DQNTester`, whose callbacks work on `exp_handler` step by step."""

from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, DataSet
from jaxcade.learners.shell.base import newest_frame
from jaxcade.learners.shell.fitting import frame_of, note_environment
from jaxcade.learners.shell.player import Player
from jaxcade.networks.types import Key, Tree


class QCallbacks(Player):
    """Its memory is the frame stacks alone, unless it has a torso."""

    action_handler: ActionHandler
    exp_handler: DataSet
    skip_frame: int
    state_tm1: Observation
    """The frame that the next action is chosen on. It is stored once that action's reward is known."""
    latest_outputs: np.ndarray
    """The values behind the last `act`."""
    _skipped_by_callbacks: tuple[str, ...] = "act", "learn"
    _played_frame: Observation = None

    def meet(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit, and notes any other for the weights file."""
        note_environment(self.cnn, spec, self.protocol, self.exp_handler.blank())

    def _fit(self, spec: EnvSpec) -> None:
        self.meet(spec)

    def _blank_memory(self, num_envs: int) -> Tree:
        stacks, cell = super()._blank_memory(num_envs)
        return stacks if cell is None else (stacks, cell)

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        action = self.action_handler.game_action_to_action_ind(action_performed)
        newest = self._burst(frames)[0] if self.exp_handler.bursts else newest_frame(frames)
        if self.state_tm1 is not None:
            self._remember(self.state_tm1, action, reward, newest)
        self.state_tm1 = newest

    def get_game_action(self, game_input: Any = None) -> np.integer:
        if game_input is not None and self.exp_handler.bursts:
            self.state_tm1 = self._burst(game_input)[0]
        else:
            self._take_input(game_input, self.state_tm1, self.state_tm1 is not self._played_frame)
        self._played_frame = self.state_tm1
        frame = self.exp_handler.blank() if self.state_tm1 is None else self.state_tm1
        return self._choose(self.get_action(jax.tree.map(lambda stack: stack[None], self.exp_handler.phi(frame))))

    def _choose(self, values: np.ndarray) -> np.integer:
        return self.action_handler.action_vect_to_game_action(values)

    def get_action(self, processed_screens: Any) -> np.ndarray:
        """The action values of a batch of one stack."""
        stacks = self._burst(processed_screens) if self.exp_handler.bursts else processed_screens
        return self.cnn.get_output(stacks, noise=self._noise())[0]

    def _noise(self) -> Key:
        """What makes noisy layers draw. Without it they play by their means."""
        return None

    def game_over(self) -> None:
        self.exp_handler.add_terminal()
        self._forget_frame()

    def episode_cut(self) -> None:
        self.exp_handler.add_cut(self.state_tm1)
        self._forget_frame()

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

    def _new_replay(self, rng: np.random.RandomState, capacity: int, kind: Any = DataSet) -> Any:
        """For the frames and the stack that the network takes."""
        if self._sees_bursts:
            frame = np.zeros(self.cnn.inpShape[1:], np.float32)
            return kind(*frame.shape[:0:-1], rng, capacity, 1, frame=frame, bursts=True)
        frame = frame_of(self.cnn)
        height, width = (*jax.tree.leaves(frame)[0].shape, 1)[:2]
        return kind(width, height, rng, capacity, self.cnn.frame_stack, frame=frame)
