"""The shell of the learners that save an actor, and keep its critics in their state."""

import functools
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.learners.shell.fitting import FOR_ANY_ACTIONS
from jaxcade.learners.shell.learner import Learner
from jaxcade.networks.algorithms.descent import Descent, TrainState
from jaxcade.networks.layers.critic import Critic
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.recurrent import ActorModel
from jaxcade.networks.types import Key, Part


class SoftLearner(Learner):
    network_class = ActorModel
    tolerates_lag, trains_values = True, False

    def _network_class_for(self, environment: EnvSpec) -> Any:
        if environment.controls and environment.controls.choices:
            raise ValueError(
                f"{type(self).__name__} takes continuous actions or an index, and {environment.id or 'this'} has "
                f"{environment.controls}. These learners can play it: {FOR_ANY_ACTIONS}"
            )
        return self.network_class

    def _critic(self, **own: Any) -> Part:
        """With the actor's kind of trunk and its optimiser."""
        trunk = {name: getattr(self.cnn.module, name) for name in Trunk.__dataclass_fields__ if name != "parent"}
        return Descent(Critic(**trunk, **own), self.cnn.settings)


@functools.partial(jax.jit, static_argnames=("critic", "frame_stack", "with_target"))
def new_critic(critic: Descent, frame: Observation, key: Key, frame_stack: int, with_target: bool) -> TrainState:
    stacks, controls = jax.tree.map(lambda x: x[None, None].repeat(frame_stack, 1), frame), critic.network.controls
    actions = np.zeros((1, controls.size), np.float32) if controls else None
    return critic.init(critic.network.init(key, stacks, actions), with_target)
