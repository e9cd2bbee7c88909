"""`PolicyTester`: plays a saved policy and never learns."""

import functools
from collections.abc import Sequence

import jax
import numpy as np

from jaxcade.controls import Controls
from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers import ActionHandler
from jaxcade.handlers.exploration import epsilon_greedy
from jaxcade.learners.fitting import blank_memory, check_actions, note_environment, protocol_of
from jaxcade.learners.legacy.base import learner, newest_frame, take_input
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.files.loading import open_policy
from jaxcade.networks.keys import key_of
from jaxcade.networks.losses.distributions import Distribution
from jaxcade.networks.model import Model
from jaxcade.networks.policy import after_acting
from jaxcade.networks.policy_models import ActorModel, CloningModel, PolicyModel
from jaxcade.networks.types import Array, File, Key, Tree


class PolicyTester(learner):
    """This player samples a policy as training did, or with `greedy` takes its likeliest action.

    A torso keeps its memory.

    `num_actions` is a count, or the `env.spec.controls` of an action that is a vector. `load` is a native or a legacy
    weights file, or the `cnn` of any learner but DQN's kin. `plays_greedily` has the default of `greedy`. `rand_val`
    is the chance of a random action, and does not apply to vectors.
    """

    _frame: Observation
    _memory: Tree
    _index: int | None

    def __init__(
        self,
        skip_frame: int,
        num_actions: int | Controls,
        load: File | PolicyModel,
        rand_val: float = 0.0,
        *,
        greedy: bool | None = None,
        seed: int | None = None,
    ) -> None:
        self.cnn = load.copy() if isinstance(load, PolicyModel) else open_policy(load)
        self.skip_frame, self.greedy = int(skip_frame), plays_greedily(self.cnn, greedy)
        check_actions(self.cnn, num_actions)
        self.action_handler = ActionHandler.constant(rand_val, seed)
        self.cnn.key = key_of(self.action_handler.rng.randint(2**31) if seed is None else seed)
        self.episode_started()

    @property
    def protocol(self) -> AtariProtocol | None:
        """Returns how Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def check_env(self, spec: EnvSpec) -> None:
        """Refuses an environment that the network does not fit."""
        note_environment(self.cnn, spec)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Refuses an environment that the network does not fit. Returns blank memory for that many copies."""
        self.check_env(spec)
        return blank_memory(self.cnn, num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        self.latest_outputs, memory = self.cnn.observe(memory, observation, first, self.greedy)
        handler = self.action_handler
        actions = choose(self.cnn, self.latest_outputs, self.greedy, handler.curr_rand_val, handler.rng)
        return actions, after_acting(self.cnn.module, memory, actions)

    def save(self, file: File) -> None:
        self.cnn.save(file)

    # The legacy callbacks

    def set_legal_actions(self, legal_actions: Sequence[int]) -> None:
        check_actions(self.cnn, len(legal_actions))
        self.action_handler.set_legal_actions(legal_actions)

    def frames_processed(self, frames: Observation, action_performed: int, reward: float) -> None:
        self._frame, self._index = newest_frame(frames), None

    def get_game_action(self, game_input: Observation = None) -> np.integer:
        take_input(self, game_input, self._frame, self._index is None)
        if self._index is None and self._frame is not None:
            memory, frames = self._memory or blank_memory(self.cnn, 1), jax.tree.map(lambda x: x[None], self._frame)
            (self._index,), self._memory = self.act(memory, frames, np.array([self._memory is None]))
        return self.action_handler.action_vect_to_game_action(np.eye(self.cnn.outputNum)[self._index or 0], False)

    def episode_started(self) -> None:
        self._frame = self._memory = self._index = None

    game_over = episode_started


def choose(cnn: Model, outputs: np.ndarray, greedy: bool, epsilon: float, rng: np.random.RandomState) -> np.ndarray:
    """Returns each row's best action, or else a draw from the policy. An index is random with the chance `epsilon`."""
    if cnn.module.controls or not (greedy or outputs_for(cnn.settings) == VALUES):
        actions = np.asarray(_drawn(cnn.module.distribution, outputs, None if greedy else cnn.next_key()))
    else:
        actions = outputs.argmax(1)
    if cnn.module.controls or not epsilon:
        return actions
    preferred = np.where(np.arange(outputs.shape[1]) == actions[:, None], np.inf, outputs)
    return np.asarray(epsilon_greedy(preferred, epsilon, rng.random_sample((len(outputs), 2))))


@functools.partial(jax.jit, static_argnames="distribution")
def _drawn(distribution: Distribution, outputs: Array, key: Key | None) -> jax.Array:
    return distribution.mode(outputs) if key is None else distribution.sample(outputs, key)


def plays_greedily(cnn: Model, wanted: bool | None) -> bool:
    """Returns whether these weights are played by their likeliest action.

    A cloned policy never saw where its own unlikely actions lead, so it is not sampled unless that is wanted.
    Nor is one whose noise is there only to explore: SAC's, REPPO's, and any with continuous actions.
    """
    if outputs_for(cnn.settings) == VALUES:
        return True
    is_continuous = bool(cnn.module.controls and cnn.module.controls.bounded)
    return is_continuous or isinstance(cnn, CloningModel | ActorModel) if wanted is None else wanted
