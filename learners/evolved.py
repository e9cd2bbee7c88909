"""`evolvedLearner`: plays by a function that something else has found."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers import ActionHandler, Rollout
from jaxcade.learners.fitting import check_fit, protocol_of
from jaxcade.learners.legacy.base import learner, newest_frame, take_input
from jaxcade.networks.blueprint import map_shapes
from jaxcade.networks.cnn import CNN
from jaxcade.networks.types import File, Saved

_EPSILON = 0.05


class NetworkFunction:
    """This class wraps a network that sees single frames as an `output_fn`."""

    def __init__(self, cnn: CNN) -> None:
        if cnn.frame_stack != 1:
            raise ValueError(f"these weights see {cnn.frame_stack} frames at once, and an evolved network sees one")
        self.cnn = cnn

    def __call__(self, last_img: Observation) -> np.ndarray:
        return self.cnn.get_output(jax.tree.map(lambda part: np.asarray(part)[None, None] * 255, last_img))[0]


class evolvedLearner(learner):
    """This player acts by `output_fn`, and learns nothing.

    `output_fn` takes the latest observation divided by 255, and returns a value for each action.
    """

    rollout_steps = skip_frame = 1
    learns = False
    _played_img: Observation = None

    def __init__(self, output_fn: Callable[[Any], Any]) -> None:
        if not callable(output_fn):
            raise TypeError(f"output_fn must be a function, not {output_fn!r}; `from_file` takes saved weights")
        self.output_fn = output_fn
        if isinstance(output_fn, NetworkFunction):
            self.cnn = output_fn.cnn
        self.last_img: Observation = None
        self.action_handler = ActionHandler.constant(_EPSILON)

    @staticmethod
    def from_file(file: File) -> "evolvedLearner":
        """Returns a player for the weights that `jaxcade train evolve` or an `EvolutionLearner` saved."""
        return evolvedLearner(NetworkFunction(CNN.from_file(file)))

    @property
    def protocol(self) -> AtariProtocol | None:
        """Returns how Atari was set up for the weights, if `output_fn` is a network."""
        return protocol_of(self.output_fn.cnn) if isinstance(self.output_fn, NetworkFunction) else None

    def save(self, file: File) -> None:
        if not isinstance(self.output_fn, NetworkFunction):
            raise TypeError("only a network's weights can be saved, and this output_fn is a function of your own")
        self.output_fn.cnn.save(file)

    def check_env(self, spec: EnvSpec) -> None:
        """Refuses an environment that a network does not fit, and notes any other for the weights file."""
        if isinstance(self.output_fn, NetworkFunction):
            cnn = self.output_fn.cnn
            check_fit(cnn, spec, self.protocol, map_shapes(lambda shape: shape[2:], cnn.inpShape))
            cnn.environment = spec.to_json()

    # Batches

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        self.check_env(spec)
        self.set_legal_actions(spec.actions)

    def act(self, memory: None, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, None]:
        frames = (jax.tree.map(lambda part: part[lane] / 255, observation) for lane in range(len(first)))  # noqa: B023
        return self.action_handler.get_actions([np.ravel(self.output_fn(frame)) for frame in frames]), None

    def learn(self, rollout: Rollout) -> None:
        pass

    def finish_updates(self) -> None:
        pass

    # Callbacks

    def set_legal_actions(self, legal_actions: Any) -> None:
        self.action_handler.set_legal_actions(legal_actions)

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        self.last_img = jax.tree.map(lambda part: part / 255, newest_frame(frames))

    def get_game_action(self, game_input: Any = None) -> np.integer:
        """Returns the next game action, which is random before any frame has been seen."""
        take_input(self, game_input, self.last_img, self.last_img is not self._played_img)
        handler, self._played_img = self.action_handler, self.last_img
        values = (
            handler.rng.random_sample(handler.numActions) if self.last_img is None else self.output_fn(self.last_img)
        )
        return handler.action_vect_to_game_action(values)

    def episode_started(self) -> None:
        self.last_img = None

    def game_over(self) -> None:
        self.last_img = None

    # State

    def get_state(self) -> Saved:
        return {"action_handler": self.action_handler.get_state(), "last_img": self.last_img}

    def set_state(self, state: Saved) -> None:
        self.action_handler.set_state(state["action_handler"])
        self.last_img = state["last_img"]
