"""`PolicyTester`: plays a saved policy and never learns."""

from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler
from jaxcade.learners.bases.base import BatchedLearner, also_batched, newest_frame
from jaxcade.learners.bases.fitting import blank_stacks, check_actions, note_environment
from jaxcade.learners.bases.mixins import HasNetwork
from jaxcade.networks.algorithms.offline import CloningModel
from jaxcade.networks.blueprint import VALUES, map_shapes, outputs_for
from jaxcade.networks.files.loading import open_policy
from jaxcade.networks.model import File, Model
from jaxcade.networks.recurrent import RecurrentModel


class PolicyTester(HasNetwork, BatchedLearner):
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
        self._sees_bursts = bool(self.protocol and self.protocol.screen == "burst")
        self.episode_started()

    def meet(self, spec: EnvSpec) -> None:
        note_environment(self.cnn, spec)

    def set_legal_actions(self, legal_actions: Any) -> None:
        self.action_handler.set_legal_actions(legal_actions)
        check_actions(self.cnn, self.action_handler.numActions)

    def prepare(self, spec: EnvSpec, num_envs: int) -> Any:
        self.meet(spec)
        self.set_legal_actions(spec.actions)
        return blank_stacks(spec, self.cnn.frame_stack, num_envs), self.cnn.blank_cell(num_envs)

    def act(self, memory: Any, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Any]:
        logits, memory = self.cnn.observe(memory, observation, first)
        self.latest_outputs = logits
        return self.action_handler.get_actions(logits if self.greedy else self.action_handler.jitter(logits)), memory

    # Callbacks, for `GameHandler`

    @also_batched
    def episode_started(self) -> None:
        stacks = map_shapes(lambda shape: np.zeros((1, *shape[1:]), np.float32), self.cnn.inpShape)
        self._memory, self._frame = (stacks, self.cnn.blank_cell(1)), jax.tree.map(lambda stack: stack[0, -1], stacks)

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        self._frame = frames if self._sees_bursts else newest_frame(frames)

    @also_batched
    def get_game_action(self, game_input: Any = None) -> np.integer:
        observation = jax.tree.map(lambda part: part[None], self._frame)
        indices, self._memory = self.act(self._memory, observation, np.zeros(1, bool))
        return self.action_handler.actions[indices[0]]

    @also_batched
    def game_over(self) -> None:
        """`episode_started` clears the memory."""


def plays_greedily(cnn: Model, wanted: bool | None) -> bool:
    """A cloned policy never saw where its own unlikely actions lead, so it is not sampled unless that is wanted."""
    if outputs_for(cnn.settings) == VALUES:
        return True
    return isinstance(cnn, CloningModel) if wanted is None else wanted
