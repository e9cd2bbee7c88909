"""A stretch of play in the form that learning without replay needs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.networks.losses.returns import Batch, lambda_return, n_step_return
from jaxcade.networks.optimizer import when
from jaxcade.networks.policy import push
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Network, Numeric, Tree


class Segment(NamedTuple):
    """A segment holds T steps of N environments. Every array but those of `memory` starts with the axes (T, N)."""

    memory: Tree
    """The memory is the frame stacks and any torso's cell, from before the first step."""
    observation: Tree
    first: Array
    action: Array
    reward: Array
    terminal: Array
    """This says whether the step leads to a state that is worth nothing."""
    stop: Array
    """This says whether returns end with the step, as they do with the last. Unless it is terminal, they bootstrap."""
    successor: Tree
    valid: Array

    def stacks(self) -> Tree:
        """Returns the frame stacks that the policy saw at each step."""

        def step(stacks: Tree, seen: tuple[Tree, Array]) -> tuple[Tree, Tree]:
            stacks = push(stacks, *seen)
            return stacks, stacks

        return jax.lax.scan(step, self.memory[0], (self.observation, self.first))[1]

    def cells(self, network: Network, variables: Tree, stacks: Tree) -> Tree:
        """Returns the torso's cell after each step, or None if there is no torso."""
        if self.memory[1] is None:
            return None

        def step(cell: Tree, seen: tuple[Array, Array]) -> tuple[Tree, Tree]:
            cell = network.apply(variables, seen[0], seen[1][None], cell, method="remember")[1]
            return cell, cell

        features = network.apply(variables, merge_time(stacks), method="features").reshape(*self.first.shape, -1)
        return jax.lax.scan(step, self.memory[1], (features, self.first))[1]

    def in_units(self, reward_unit: Numeric) -> "Segment":
        return self._replace(reward=self.reward / reward_unit)

    def lambda_returns(self, next_values: Array, now: ScheduledSettings) -> jax.Array:
        mix = jnp.where(self.stop, 0.0, now.gae_lambda)
        return lambda_return(self.reward, ~self.terminal * now.discount, next_values, mix)

    def next_values(self, network: Network, variables: Tree, after: Tree, values: Array) -> jax.Array:
        """Returns the value of each step's next state, from the `values` and the memory `after` each step's frame.

        A step's next value is that of the step after it. Only where a return stops and bootstraps is a pass needed.
        """

        def next_value(step: Tree) -> jax.Array:
            (stacks, cell), successor, is_new, known = step

            def look(known: jax.Array) -> jax.Array:
                ahead = network.apply(variables, push(stacks, successor, False), jnp.zeros_like(is_new)[None], cell)
                return jnp.where(is_new, ahead[1], known)

            return when(is_new.any(), look, known)

        steps = after, self.successor, self.stop & ~self.terminal, jnp.roll(values, -1, 0)
        return jax.lax.map(next_value, steps)

    def n_step_batch(self, n_step: Array, discount: Numeric) -> Batch:
        """Builds a batch with a row for each step, whose window ends after `n_step` rewards or where a return stops."""
        steps, lanes = self.first.shape
        ahead = (jnp.arange(steps)[:, None] + jnp.arange(steps)).clip(max=steps - 1)
        rewards, stops = (jnp.moveaxis(jnp.asarray(each)[ahead], 1, -1) for each in (self.reward, self.stop))
        used = (stops.cumsum(-1) == stops) & (jnp.arange(steps) < n_step)
        last = jnp.arange(steps)[:, None] + used.sum(-1) - 1, jnp.arange(lanes)
        returns, discounts = n_step_return(rewards, used, jnp.asarray(self.terminal)[last], discount)
        stacks = self.stacks()
        following = jax.vmap(push, (0, 0, None))(stacks, self.successor, False)
        next_states = jax.tree.map(lambda part: part[last], following)
        return merge_time(Batch(stacks, self.action, returns, discounts, next_states))


def merge_time(tree: Tree) -> Tree:
    """Reshapes each array from (T, N, ...) to (T * N, ...)."""
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), tree)
