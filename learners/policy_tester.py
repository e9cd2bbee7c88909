"""`PolicyTester`: plays a saved policy and never learns."""

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler
from jaxcade.learners.shell.fitting import check_actions
from jaxcade.learners.shell.player import Player
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.files.loading import open_policy
from jaxcade.networks.model import Model
from jaxcade.networks.recurrent import CloningModel, RecurrentModel
from jaxcade.networks.types import File, Tree


class PolicyTester(Player):
    """Samples the policy as training did, or with `greedy` takes its likeliest action. An LSTM keeps its memory.

    `load` is a native or a legacy weights file, or the `cnn` of an A3C, PPO, PQN, BC or IQL learner. PQN's policy is
    always greedy, and BC's and IQL's are unless `greedy` is False. `rand_val` is the chance of a random action.
    """

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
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

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        logits, memory = self.cnn.observe(memory, observation, first)
        self.latest_outputs = logits
        return self.action_handler.get_actions(logits if self.greedy else self.action_handler.jitter(logits)), memory


def plays_greedily(cnn: Model, wanted: bool | None) -> bool:
    """A cloned policy never saw where its own unlikely actions lead, so it is not sampled unless that is wanted."""
    if outputs_for(cnn.settings) == VALUES:
        return True
    return isinstance(cnn, CloningModel) if wanted is None else wanted
