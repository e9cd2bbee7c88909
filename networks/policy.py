"""Acting, as pure functions of weights, memory, observation and the episode-start flag."""

import functools
from contextlib import AbstractContextManager, nullcontext

import jax
import jax.numpy as jnp

from jaxcade.networks.types import Array, Key, Network, Tree


def push(stacks: Tree, observation: Tree, first: Array | bool) -> Tree:
    """Adds each environment's newest frame to its stack, which is blanked first where an episode starts."""

    def pushed(stack: jax.Array, frame: jax.Array) -> jax.Array:
        if frame.ndim == stack.ndim:  # a burst of frames is a whole stack
            return frame
        history = jnp.where(jnp.reshape(first, (-1, *[1] * (stack.ndim - 1))), 0, stack[:, 1:])
        return jnp.concatenate([history, frame[:, None]], axis=1)

    return jax.tree.map(pushed, stacks, observation)


@functools.partial(jax.jit, static_argnames="network")
def outputs_of(network: Network, variables: Tree, stacks: Tree, noise: Array | None = None) -> Tree:
    """Returns the network's outputs for some stacks.

    `noise`, a seed or a key, makes any noisy layers draw. Without it they use their means.
    """
    return network.apply(variables, stacks, rngs=_keys(noise))


@functools.partial(jax.jit, static_argnames="network", inline=True)
def observe(
    network: Network, variables: Tree, stacks: Tree, observation: Tree, first: Array, noise: Array | None = None
) -> tuple[jax.Array, Tree]:
    """Returns the action values, and the stacks with the observation pushed on."""
    stacks = push(stacks, observation, first)
    return outputs_of(network, variables, stacks, noise), stacks


@functools.partial(jax.jit, static_argnames="network", inline=True)
def observe_with_cell(
    network: Network, variables: Tree, memory: Tree, observation: Tree, first: Array, noise: Array | None = None
) -> tuple[jax.Array, jax.Array, Tree]:
    """Returns an output for each action, the state's value, and the new memory: the stacks and any torso's cell."""
    stacks = push(memory[0], observation, first)
    outputs, values, cell = network.apply(
        variables, stacks, first[None], memory[1], rngs=_keys(noise), method="unrolled"
    )
    return outputs, values, (stacks, cell)


def after_acting(network: Network, memory: Tree, actions: Array) -> Tree:
    return memory[0], network.after_acting(memory[1], actions)


def running(network: Network) -> AbstractContextManager[None]:
    """Returns the context to call a network in. Around one that `is_on_host`, compiled code runs as plain Python."""
    return jax.disable_jit() if network.is_on_host else nullcontext()


def _keys(noise: Key | int | None) -> Tree:
    return {} if noise is None else {"noise": noise if jnp.ndim(noise) else jax.random.key(noise)}
