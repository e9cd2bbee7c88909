"""What SAC and REPPO share: a policy's value under a critic, and multipliers that hold a figure at its target."""

from collections.abc import Callable
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import optax

from jaxcade.masks import is_forbidden
from jaxcade.networks.losses.distributions import Categorical, Factored
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Array, Key, Numeric, Tree

_ADAM = optax.scale_by_adam()
_LOG_LIMITS = -14.0, 9.0


def expected(
    policy: Categorical | Factored, outputs: Array, values_of: Callable[[Array | None], Array], key: Key
) -> tuple[Array, Array]:
    """Returns each row's value under the policy, and the entropy: exactly for indices, and by one draw for vectors.

    `values_of` takes the drawn vectors, or None to give a value for each index.
    """
    if isinstance(policy, Categorical):
        return (jax.nn.softmax(outputs) * values_of(None)).sum(-1), policy.entropy(outputs)
    actions, log_probs = policy.sample_with_log_prob(outputs, key)
    return values_of(actions), -log_probs


def target_entropy(policy: Categorical | Factored, outputs: Array, now: ScheduledSettings) -> Array:
    if isinstance(policy, Categorical):
        return now.entropy_share * jnp.log((~is_forbidden(outputs)).sum(-1))
    return now.entropy_per_control * policy.controls.size


class Multiplier(NamedTuple):
    """This is the Lagrange multiplier of one constraint, with the state of its optimiser."""

    logarithm: Array
    optimizer: Tree

    @classmethod
    def of(cls, value: float) -> Self:
        return cls(logarithm := jnp.log(jnp.float32(value)), _ADAM.init(logarithm))

    @property
    def value(self) -> jax.Array:
        return jnp.exp(self.logarithm)

    def after(self, violation: Array, rate: Numeric) -> Self:
        """Returns the multiplier after one step: it grows while the violation is above 0, and shrinks while below."""
        step, optimizer = _ADAM.update(violation, self.optimizer)
        return type(self)((self.logarithm + rate * step).clip(*_LOG_LIMITS), optimizer)
