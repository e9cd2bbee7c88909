"""`PolicyTester`: plays a saved policy and never learns."""

import functools

import jax
import numpy as np

from jaxcade.controls import Controls
from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler
from jaxcade.learners.shell.fitting import check_actions
from jaxcade.learners.shell.player import Player
from jaxcade.networks.algorithms.distributions import Factored
from jaxcade.networks.algorithms.draws import key_of
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.files.loading import open_policy
from jaxcade.networks.model import Model
from jaxcade.networks.recurrent import ActorModel, CloningModel, RecurrentModel
from jaxcade.networks.types import Array, File, Tree


class PolicyTester(Player):
    """Samples the policy as training did, or with `greedy` takes its likeliest action. A torso keeps its memory.

    `num_actions` is a count, or the `env.spec.controls` of an action that is a vector. `load` is a native or a legacy
    weights file, or the `cnn` of any learner but DQN's kin. `plays_greedily` has the default of `greedy`. `rand_val`
    is the chance of a random action, and does not apply to vectors.
    """

    def __init__(
        self,
        skip_frame: int,
        num_actions: int | Controls,
        load: File | RecurrentModel,
        rand_val: float = 0.0,
        *,
        greedy: bool | None = None,
        seed: int | None = None,
    ) -> None:
        self.cnn = load.copy() if isinstance(load, RecurrentModel) else open_policy(load)
        self.skip_frame, self.greedy = int(skip_frame), plays_greedily(self.cnn, greedy)
        check_actions(self.cnn, num_actions)
        self.action_handler = ActionHandler.constant(rand_val, seed)
        self.cnn.key = key_of(seed)  # a mixture draws its members by it

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        logits, memory = self.cnn.observe(memory, observation, first)
        self.latest_outputs = logits
        if self.cnn.module.controls:
            seed = None if self.greedy else self.action_handler.rng.randint(2**31)
            return np.asarray(vectors_of(self.cnn.module.distribution, logits, seed)), memory
        return self.action_handler.get_actions(logits if self.greedy else self.action_handler.jitter(logits)), memory


@functools.partial(jax.jit, static_argnames="distribution")
def vectors_of(distribution: Factored, outputs: Array, seed: int | None) -> jax.Array:
    """The likeliest, or with a seed a sample."""
    return distribution.mode(outputs) if seed is None else distribution.sample(outputs, jax.random.key(seed))


def plays_greedily(cnn: Model, wanted: bool | None) -> bool:
    """A cloned policy never saw where its own unlikely actions lead, so it is not sampled unless that is wanted.

    Nor is one whose noise is there only to explore: SAC's, REPPO's, and any with continuous actions.
    """
    if outputs_for(cnn.settings) == VALUES:
        return True
    is_continuous = bool(cnn.module.controls and cnn.module.controls.bounded)
    return is_continuous or isinstance(cnn, CloningModel | ActorModel) if wanted is None else wanted
