"""What the DQN learner and its tester share: playing from action values, in batches or by callback."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from envs.screens import SCREENS
from envs.spec import AtariProtocol, EnvSpec, Observation
from handlers import ActionHandler, DataSet
from learners.base import learner
from networks.cnn import CNN, File

_CALLBACKS = (
    "frames_processed",
    "get_game_action",
    "get_action",
    "game_over",
    "episode_started",
    "episode_cut",
    "life_lost",
)


class QPlayer(learner):
    """Loops call `prepare` and `act`. The callbacks are an adapter onto the same parts, for one environment."""

    cnn: CNN
    action_handler: ActionHandler
    exp_handler: DataSet
    skip_frame: int
    state_tm1: Observation
    """The frame that the next action is chosen on. It is stored once that action's reward is known."""

    @property
    def protocol(self) -> AtariProtocol | None:
        """How Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def save(self, file: File) -> None:
        """Writes the network, and all that evaluating it needs."""
        self.cnn.save(file)

    def meet(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit, and notes any other for the weights file."""
        name = spec.id or "this environment"
        if len(spec.actions) != self.cnn.outputNum:
            raise _other_actions(self.cnn, len(spec.actions), name)
        known = self.protocol
        if known and spec.atari and known.screen != spec.atari.screen:
            raise ValueError(
                f"these weights know the {known.screen} screen, not the {spec.atari.screen} one; "
                "make the environment with protocol=learner.protocol"
            )
        frames = jax.tree.map(np.shape, self._blank_frame())
        if (given := spec.map_parts(lambda part: part.shape)) != frames:
            raise ValueError(f"this network takes observations of shape {frames}, and {name} gives {given}")
        if jax.tree.map(np.result_type, spec.blank()) != jax.tree.map(np.result_type, self._blank_frame()):
            raise ValueError(f"{name} gives another type of observation than this learner stores; use `for_env`")
        self.cnn.environment = spec.to_json()

    # Batches

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        self.meet(spec)
        self.set_legal_actions(spec.actions)
        stack = self.exp_handler.phi_length
        return spec.map_parts(lambda part: np.zeros((num_envs, stack, *part.shape), part.dtype))

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        values, memory = self.cnn.observe(memory, observation, first)
        return self.action_handler.get_actions(values), memory

    @classmethod
    def overridden_callbacks(cls) -> list[str]:
        """The callbacks that a user's subclass replaces, and that batches would therefore bypass."""
        return [name for name in _CALLBACKS if getattr(cls, name) is not getattr(QPlayer, name)]

    # Callbacks

    def set_legal_actions(self, legal_actions: Any) -> None:
        if np.ndim(legal_actions) == 1 and len(legal_actions) != self.cnn.outputNum:
            raise _other_actions(self.cnn, len(legal_actions), "the game")
        self.action_handler.set_legal_actions(legal_actions)

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        action = self.action_handler.game_action_to_action_ind(action_performed)
        newest = _newest(frames)
        if self.state_tm1 is not None:
            self._remember(self.state_tm1, action, reward, newest)
        self.state_tm1 = newest

    def get_game_action(self, game_input: Any = None) -> np.integer:
        frame = self._blank_frame() if self.state_tm1 is None else self.state_tm1
        return self._choose(self.get_action(jax.tree.map(lambda stack: stack[None], self.exp_handler.phi(frame))))

    def _choose(self, values: np.ndarray) -> np.integer:
        return self.action_handler.action_vect_to_game_action(values)

    def get_action(self, processed_screens: Any) -> np.ndarray:
        """The action values of a batch of one stack."""
        return self.cnn.get_output(processed_screens)[0]

    def game_over(self) -> None:
        self.exp_handler.add_terminal()
        self._forget_frame()

    def life_lost(self) -> None:
        self._life_lost()

    def episode_cut(self) -> None:
        self.exp_handler.add_cut(self.state_tm1)
        self._forget_frame()

    def episode_started(self) -> None:
        self.exp_handler.add_cut()
        self._forget_frame()

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        self.exp_handler.add_sample(frame, int(action), reward, False)

    def _life_lost(self) -> None:
        pass

    def _forget_frame(self) -> None:
        self.state_tm1 = None

    # Construction

    def _load(self, source: File | CNN, num_actions: int, **options: Any) -> CNN:
        cnn = source.copy() if isinstance(source, CNN) else CNN.from_file(source, **options)
        if num_actions != cnn.outputNum:
            raise _other_actions(cnn, num_actions, "the game")
        return cnn

    def _new_replay(self, rng: np.random.RandomState, capacity: int) -> DataSet:
        """For the frames and the stack that the network takes."""
        frame = _frame_of(self.cnn)
        height, width = (*jax.tree.leaves(frame)[0].shape, 1)[:2]
        return DataSet(width, height, rng, capacity, self.cnn.frame_stack, frame=frame)

    def _blank_frame(self) -> Observation:
        return jax.tree.map(lambda store: np.zeros_like(store[0]), self.exp_handler.imgs)


def _frame_of(cnn: CNN) -> Observation:
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).blank()
    if isinstance(cnn.inpShape, dict):
        return {name: np.zeros(shape[2:], np.float32) for name, shape in cnn.inpShape.items()}
    is_bytes = len(cnn.inpShape) > 3 and cnn.settings.input_scaling != "none"
    return np.zeros(cnn.inpShape[2:], np.uint8 if is_bytes else np.float32)


def protocol_of(cnn: CNN) -> AtariProtocol | None:
    """How Atari must be set up for these weights. A legacy file does not say, but its input shape does."""
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).atari
    if not cnn.was_loaded or isinstance(cnn.inpShape, dict):
        return None
    legacy = AtariProtocol(frame_skip=cnn.inpShape[1], screen="legacy")
    return replace(legacy, screen="early") if cnn.inpShape[2:] == SCREENS["early"].shape else legacy


def _other_actions(cnn: CNN, count: int, game: str) -> ValueError:
    return ValueError(
        f"the network is for {cnn.outputNum} actions, and {game} has {count}; use it on a game with as many"
    )


def _newest(frames: Any) -> Observation:
    """A copy, since a script may reuse its buffer."""
    if isinstance(frames, dict):
        return {name: np.array(part[-1]) for name, part in frames.items()}
    return np.array(frames[-1])
