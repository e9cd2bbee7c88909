"""Acting, as pure functions of weights, memory, observation and the episode-start flag."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree

from jaxcade.networks.layers.q_network import QNetwork, noise_from

Tree = Any


def push(stacks: Tree, observation: Tree, first: Any) -> Tree:
    """Adds each environment's newest frame to its stack, which is blanked first where an episode starts."""

    def pushed(stack: jax.Array, frame: jax.Array) -> jax.Array:
        if frame.ndim == stack.ndim:  # a burst of frames is a whole stack
            return frame
        history = jnp.where(jnp.reshape(first, (-1, *[1] * (stack.ndim - 1))), 0, stack[:, 1:])
        return jnp.concatenate([history, frame[:, None]], axis=1)

    return jax.tree.map(pushed, stacks, observation)


@functools.partial(jax.jit, static_argnames="network")
def action_values(network: QNetwork, variables: Tree, stacks: Tree, noise: Any = None) -> Any:
    """`noise` seeds the noisy layers, if there are any."""
    return network.apply(variables, stacks, rngs=noise_from(noise))


@functools.partial(jax.jit, static_argnames="network")
def observe(
    network: QNetwork, variables: Tree, stacks: Tree, observation: Tree, first: Any, noise: Any = None
) -> tuple[Any, Tree]:
    """The action values, and the stacks with the observation pushed on."""
    stacks = push(stacks, observation, first)
    return action_values(network, variables, stacks, noise), stacks


def step_with_cell(network: Any, variables: Tree, memory: Tree, observation: Tree, first: Any) -> tuple[Any, Any, Tree]:
    """An output for each action, the state's value, and the new memory: the stacks, and the LSTM's state or None."""
    stacks = push(memory[0], observation, first)
    outputs, values, cells = network.apply(variables, stacks, first[None], memory[1])
    return outputs, values, (stacks, jax.tree.map(lambda each: each[0], cells))


@functools.partial(jax.jit, static_argnames="network")
def observe_with_cell(network: Any, variables: Tree, memory: Tree, observation: Tree, first: Any) -> tuple[Any, Tree]:
    """`step_with_cell` without the value, which playing does not need."""
    outputs, _, memory = step_with_cell(network, variables, memory, observation, first)
    return outputs, memory


@functools.partial(jax.jit, static_argnames="network")
def population_values(network: QNetwork, variables: Tree, weights: jax.Array, observation: Tree) -> Any:
    """Each environment's single frame, seen by a row of `weights` in place of the `params` of `variables`."""
    unravel = ravel_pytree(variables["params"])[1]

    def member(weights: jax.Array, frame: Tree) -> jax.Array:
        stack = jax.tree.map(lambda part: part[None, None], frame)
        return action_values(network, variables | {"params": unravel(weights)}, stack)[0]

    return jax.vmap(member)(weights, observation)
