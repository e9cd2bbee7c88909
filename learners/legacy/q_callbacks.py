"""The callbacks that `DQNLearner` and `DQNTester` share. They work on `exp_handler` step by step."""

from collections.abc import Callable, Sequence
from typing import Protocol

import jax
import numpy as np

from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers import ActionHandler, DataSet
from jaxcade.learners.fitting import check_actions, frame_of, note_environment
from jaxcade.learners.legacy.base import newest_frame, take_input
from jaxcade.networks.cnn import CNN
from jaxcade.networks.types import Key


class QPlayer(Protocol):
    action_handler: ActionHandler
    state_tm1: Observation
    """The next action is chosen on this frame. It is stored once that action's reward is known."""
    _played_frame: Observation

    @property
    def exp_handler(self) -> DataSet: ...

    @property
    def cnn(self) -> CNN: ...

    @property
    def protocol(self) -> AtariProtocol | None: ...

    def get_action(self, processed_screens: Observation) -> np.ndarray: ...

    def _choose(self, values: np.ndarray) -> np.integer: ...

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None: ...

    def _forget_frame(self) -> None: ...


def check_env(self: QPlayer, spec: EnvSpec) -> None:
    """Refuses an environment that the network does not fit, and notes any other for the weights file."""
    note_environment(self.cnn, spec, self.protocol, self.exp_handler.blank())


def set_legal_actions(self: QPlayer, legal_actions: Sequence[int]) -> None:
    if np.ndim(legal_actions) == 1:
        check_actions(self.cnn, len(legal_actions))
    self.action_handler.set_legal_actions(legal_actions)


def frames_processed(self: QPlayer, frames: Observation, action_performed: int, reward: float) -> None:
    action = self.action_handler.game_action_to_action_ind(action_performed)
    newest = _burst(self.cnn, frames)[0] if self.exp_handler.bursts else newest_frame(frames)
    if self.state_tm1 is not None:
        self._remember(self.state_tm1, action, reward, newest)
    self.state_tm1 = newest


def get_game_action(self: QPlayer, game_input: Observation = None) -> np.integer:
    if game_input is not None and self.exp_handler.bursts:
        self.state_tm1 = _burst(self.cnn, game_input)[0]
    else:
        take_input(self, game_input, self.state_tm1, self.state_tm1 is not self._played_frame)
    self._played_frame = self.state_tm1
    frame = self.exp_handler.blank() if self.state_tm1 is None else self.state_tm1
    return self._choose(self.get_action(jax.tree.map(lambda stack: stack[None], self.exp_handler.phi(frame))))


def get_action(self: QPlayer, processed_screens: Observation, noise: Key | None = None) -> np.ndarray:
    """Returns the action values of a batch of one stack. Without `noise`, noisy layers play by their means."""
    stacks = _burst(self.cnn, processed_screens) if self.exp_handler.bursts else processed_screens
    return self.cnn.get_output(stacks, noise=noise)[0]


def game_over(self: QPlayer) -> None:
    self.exp_handler.add_terminal()
    self._forget_frame()


def episode_cut(self: QPlayer) -> None:
    self.exp_handler.add_cut(self.state_tm1)
    self._forget_frame()


def episode_started(self: QPlayer) -> None:
    self.exp_handler.add_cut()
    self._forget_frame()


def new_dataset(player: QPlayer, rng: np.random.RandomState, capacity: int, kind: Callable = DataSet) -> DataSet:
    """Returns an empty replay, for the frames and the stack that the player's network takes."""
    if player.protocol and player.protocol.screen == "burst":
        frame = np.zeros(player.cnn.inpShape[1:], np.float32)
        return kind(*frame.shape[:0:-1], rng, capacity, 1, frame=frame, bursts=True)
    frame = frame_of(player.cnn)
    height, width = (*jax.tree.leaves(frame)[0].shape, 1)[:2]
    return kind(width, height, rng, capacity, player.cnn.frame_stack, frame=frame)


def _burst(cnn: CNN, frames: Observation) -> np.ndarray:
    """Returns a step's frames, given as bytes or as floats from 0 to 1, in the form that the network takes."""
    frames, shape = np.asarray(frames), cnn.inpShape[1:]
    if frames.shape[-3:] != shape:
        raise ValueError(f"this network takes a step's frames in the shape {shape}, not {frames.shape}")
    floats = frames.astype(np.float32) / (255 if frames.dtype.kind in "iu" else 1)
    if not 0 <= floats.min() <= floats.max() <= 1:
        raise ValueError(f"frames must be bytes, or floats from 0 to 1, not from {frames.min()} to {frames.max()}")
    return floats.reshape(-1, *shape)
