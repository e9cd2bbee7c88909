"""The critics of a learner whose weights hold only its actor."""

import functools
from dataclasses import dataclass
from typing import Self

import jax
import numpy as np

from jaxcade.envs.spec import Observation
from jaxcade.handlers.algorithm import Algorithm
from jaxcade.networks.layers.critic import Critic
from jaxcade.networks.layers.trunk import Trunk
from jaxcade.networks.optimizer import Optimizer, TrainState
from jaxcade.networks.types import Array, Key, Part, Tree


@dataclass(frozen=True)
class Critics(Optimizer):
    """Critics are networks that value an action, with their optimiser. They scale their input as the actor does."""

    frame_stack: int

    @classmethod
    def beside(cls, algorithm: Algorithm, heads: int = 2, **options: Part) -> Self:
        """Returns `heads` critics, with the actor's kind of body and optimiser. `options` are fields of `Critic`."""
        trunk = {name: getattr(algorithm.network, name) for name in Trunk.__dataclass_fields__ if name != "parent"}
        return cls(Critic(heads=heads, **trunk | options), algorithm.optimizer.settings, algorithm.settings.frame_stack)

    @functools.partial(jax.jit, static_argnames=("self", "with_target"))
    def start(self, actor: TrainState, frame: Observation, key: Key, with_target: bool = True) -> TrainState:
        """Returns the critics' first weights, with the state of their optimiser."""
        stacks, controls = (
            jax.tree.map(lambda x: x[None, None].repeat(self.frame_stack, 1), frame),
            self.network.controls,
        )
        actions = np.zeros((1, controls.size), np.float32) if controls else None
        return self.init(self.network.init(key, stacks, actions), with_target).scaled_like(actor, self.frame_stack)

    def values(self, variables: Tree, stacks: Tree, actions: Array) -> jax.Array:
        """Returns each critic's value of each row's action, as (heads, rows)."""
        return self.network.apply(variables, stacks, actions)[0]
