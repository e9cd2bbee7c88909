"""`DQNTester`: plays saved weights and never learns."""

import numpy as np

from jaxcade.handlers import ActionHandler
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.bases.q_player import QPlayer
from jaxcade.networks.cnn import QModel
from jaxcade.networks.model import File


class DQNTester(QPlayer):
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
        self.cnn = self._load(load, num_actions)
        self.action_handler = ActionHandler.constant(rand_val, seed)
        self.exp_handler = self._new_replay(self.action_handler.rng, 1000)
        self.q_vals = RecentList()
        """The action values behind each `get_game_action`."""
        self._forget_frame()

    def _choose(self, values: np.ndarray) -> np.integer:
        self.q_vals.append(values)
        return super()._choose(values)

    def _forget_frame(self) -> None:
        self.state_tm1 = self._blank_frame()
