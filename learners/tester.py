"""`DQNTester`: plays saved weights and never learns."""

import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers import ActionHandler
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.shell.fitting import check_actions
from jaxcade.learners.shell.q_callbacks import QCallbacks
from jaxcade.networks.cnn import CNN, QModel
from jaxcade.networks.recurrent import RecurrentModel
from jaxcade.networks.types import File, Tree


class DQNTester(QCallbacks):
    """Acts greedily but for a constant chance, `rand_val`, of a random action.

    `load` is a native or a legacy weights file, or a Q-network. It decides the network and the frame stack.
    """

    def __init__(
        self,
        skip_frame: int,
        num_actions: int,
        load: File | QModel,
        rand_val: float = 0.05,
        *,
        seed: int | None = None,
    ) -> None:
        self.skip_frame = int(skip_frame)
        if isinstance(load, RecurrentModel):
            raise TypeError("PolicyTester plays the `cnn` of an A3C, PPO or PQN learner")
        self.cnn = load.as_cnn() if isinstance(load, QModel) else CNN.from_file(load)
        check_actions(self.cnn, num_actions)
        self.action_handler = ActionHandler.constant(rand_val, seed)
        self.exp_handler = self._new_replay(self.action_handler.rng, 1000)
        self.q_vals = RecentList()
        """The action values behind each `get_game_action`."""
        self._forget_frame()

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        self.latest_outputs, memory = self.cnn.observe(memory, observation, first)
        return self.action_handler.get_actions(self.latest_outputs), memory

    def _choose(self, values: np.ndarray) -> np.integer:
        self.q_vals.append(values)
        return super()._choose(values)

    def _forget_frame(self) -> None:
        self.state_tm1 = self._played_frame = self.exp_handler.blank()
