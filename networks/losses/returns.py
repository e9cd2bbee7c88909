"""Returns: what a value is trained toward."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.losses.equations import bootstrap
from jaxcade.networks.types import Array, Network, Numeric, Tree


class Batch(NamedTuple):
    """A batch has a row for each of some steps, and for the window of rewards that the step opens."""

    states: Tree
    actions: Array
    returns: Array
    """A return is the discounted sum of the rewards between a state and its next state."""
    discounts: Array
    """A discount is the weight of the next state's value, and is 0 after a terminal state."""
    next_states: Tree

    def inputs(self, network: Network, variables: Tree) -> tuple[Tree, ...]:
        """Returns the inputs for one pass of that network over the batch."""
        return (self.states,)

    def here(self, outputs: Tree) -> Tree:
        """Returns the outputs for each row's state, given those of a pass over `inputs`."""
        return outputs

    def ahead(self, outputs: Tree, run: Callable) -> Tree:
        """Returns the outputs for each row's next state. `run` makes another pass."""
        return run(self.next_states)

    def in_units(self, reward_unit: Numeric) -> "Batch":
        return self._replace(returns=self.returns / reward_unit)

    def without_memory(self) -> "Batch":
        """Returns the batch without any stored memory, for another network than the one that played."""
        return self


def n_step_return(rewards: Array, used: Array, terminal: Array, discount: Numeric) -> tuple[Array, Array]:
    """Returns the discounted sum of a window of rewards, and the weight of the value that follows it.

    It is plain array arithmetic, so that the same lines serve NumPy on the host and JAX on a device.

    Args:
        rewards: (..., n).
        used: (..., n), true for the leading steps that belong to the window.
        terminal: (...), whether the window ends in a terminal state. One that was merely cut bootstraps.
    """
    return (rewards * used * discount ** np.arange(used.shape[-1])).sum(-1), ~terminal * discount ** used.sum(-1)


def lambda_return(rewards: Array, discounts: Array, next_values: Array, mix: Array) -> jax.Array:
    """Computes the lambda return of each of T steps. Less the step's value, it is the generalised advantage (GAE).

    Args:
        rewards, discounts: (T, N). A discount is 0 after a terminal state.
        next_values: (T, N), of the state that each step led to.
        mix: (T, N), the share of the next step's return in what is bootstrapped. 0 stops a return.
    """

    def earlier(later: jax.Array, step: tuple[Array, ...]) -> tuple[jax.Array, jax.Array]:
        reward, discount, value, share = step
        total = jnp.asarray(bootstrap(reward, discount, (1 - share) * value + share * later))
        return total, total

    return jax.lax.scan(earlier, jnp.zeros(rewards.shape[1:]), (rewards, discounts, next_values, mix), reverse=True)[1]
