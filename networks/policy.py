"""Acting, as pure functions of weights, memory, observation and the episode-start flag."""

import functools
from typing import Any

import jax
import jax.numpy as jnp

from networks.q_network import QNetwork

Tree = Any


@functools.partial(jax.jit, static_argnames="network")
def action_values(network: QNetwork, variables: Tree, stacks: Tree) -> Any:
    return network.apply(variables, stacks)


@functools.partial(jax.jit, static_argnames="network")
def observe(network: QNetwork, variables: Tree, stacks: Tree, observation: Tree, first: Any) -> tuple[Any, Tree]:
    """Adds each environment's newest frame to its stack, and returns the action values and the stacks."""

    def push(stack: jax.Array, frame: jax.Array) -> jax.Array:
        history = jnp.where(first.reshape(-1, *[1] * (stack.ndim - 1)), 0, stack[:, 1:])
        return jnp.concatenate([history, frame[:, None]], axis=1)

    stacks = jax.tree.map(push, stacks, observation)
    return network.apply(variables, stacks), stacks
