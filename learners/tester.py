"""`DQNTester`: plays saved weights and never learns."""

import numpy as np

from jaxcade.envs.spec import AtariProtocol, EnvSpec, Observation
from jaxcade.handlers import ActionHandler
from jaxcade.handlers.recent_list import RecentList
from jaxcade.learners.fitting import blank_q_memory, check_actions, protocol_of
from jaxcade.learners.legacy import q_callbacks
from jaxcade.learners.legacy.base import learner
from jaxcade.networks.cnn import CNN, QModel
from jaxcade.networks.policy_models import PolicyModel
from jaxcade.networks.types import File, Tree


class DQNTester(learner):
    """This player acts greedily but for a constant chance, `rand_val`, of a random action.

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
        if isinstance(load, PolicyModel):
            raise TypeError("DQNTester plays only the `cnn` of DQN and its kin; give this one to PolicyTester")
        self.cnn = load.as_cnn() if isinstance(load, QModel) else CNN.from_file(load)
        check_actions(self.cnn, num_actions)
        self.action_handler = ActionHandler.constant(rand_val, seed)
        self.exp_handler = q_callbacks.new_dataset(self, self.action_handler.rng, 1000)
        self.q_vals = RecentList()
        """This list holds the action values behind each `get_game_action`."""
        self._forget_frame()

    @property
    def protocol(self) -> AtariProtocol | None:
        """Returns how Atari was set up for these weights, if they have played it."""
        return protocol_of(self.cnn)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        """Refuses an environment that the network does not fit. Returns blank memory for that many copies."""
        self.check_env(spec)
        self.set_legal_actions(spec.actions)
        return blank_q_memory(self.cnn, num_envs)

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        self.latest_outputs, memory = self.cnn.observe(memory, observation, first)
        return self.action_handler.get_actions(self.latest_outputs), memory

    def save(self, file: File) -> None:
        self.cnn.save(file)

    # The legacy callbacks

    check_env = q_callbacks.check_env
    set_legal_actions = q_callbacks.set_legal_actions
    frames_processed = q_callbacks.frames_processed
    get_game_action = q_callbacks.get_game_action
    get_action = q_callbacks.get_action
    game_over = q_callbacks.game_over
    episode_cut = q_callbacks.episode_cut
    episode_started = q_callbacks.episode_started

    def _choose(self, values: np.ndarray) -> np.integer:
        self.q_vals.append(values)
        return self.action_handler.action_vect_to_game_action(values)

    def _remember(self, frame: Observation, action: np.integer, reward: float, successor: Observation) -> None:
        self.exp_handler.add_sample(frame, int(action), reward, False)

    def _forget_frame(self) -> None:
        self.state_tm1 = self._played_frame = self.exp_handler.blank()
