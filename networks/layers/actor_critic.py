"""The networks of policies: a trunk, the outputs of a distribution, and perhaps a value."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.trunk import Seen, Trunk, masked
from jaxcade.networks.losses.distributions import Categorical, Distribution, Factored
from jaxcade.networks.losses.equations import chosen
from jaxcade.networks.types import Array, Tree

ADVANTAGES, VALUE, VALUE_UNITS = "advantages", "value", "value_units"
_FIRST_LOG_DEVIATION = -0.5
_LOG_DEVIATIONS = -5.0, 2.0


class ActorCritic(Trunk):
    @property
    def distribution(self) -> Distribution:
        return Factored(self.controls) if self.controls else Categorical()

    @nn.compact
    def __call__(
        self, stacks: Tree, first: Array | None = None, cell: Cell = None
    ) -> tuple[jax.Array, jax.Array, Cell]:
        """Returns outputs (T * N, num_actions), values (T * N,) and the new cell. The arguments are as for `Memory`."""
        features, cell = self._remember(self._features(stacks), first, cell)
        return self._policy(features, stacks), self._value(features), cell

    @nn.compact
    def with_advantages(self, stacks: Tree, actions: Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Returns the policy's outputs, the values and the advantages of `actions`, for weights with a third head."""
        features = self._features(stacks)
        advantages = chosen(self._output(self.num_actions, ADVANTAGES)(features), actions)
        return self._policy(features, stacks), self._value(features), advantages

    def _policy(self, features: jax.Array, stacks: Tree) -> jax.Array:
        return masked(self._output(self.num_actions, "policy")(features), stacks)

    def _value(self, features: jax.Array) -> jax.Array:
        return self._output(1, VALUE)(features)[:, 0]


class VectorActorCritic(ActorCritic):
    """This actor-critic gives its value separate dense layers, and units that can follow the returns.

    See `value_units.py` for those units.
    """

    @nn.compact
    def __call__(
        self, stacks: Tree, first: Array | None = None, cell: Cell = None
    ) -> tuple[jax.Array, jax.Array, Cell]:
        seen = self._seen(stacks)
        return self._outputs(stacks, seen, seen, first, cell)

    def _outputs(
        self, stacks: Tree, seen: Seen, known: Seen, first: Array | None, cell: Cell
    ) -> tuple[jax.Array, jax.Array, Cell]:
        """Returns the policy's outputs from what is `seen`, the values from what is `known`, and the new cell."""
        own = self._dense_layers(seen)
        features, cell = self._remember(own, first, cell)
        critic = jnp.concatenate([self._dense_layers(known, "value_"), features[:, own.shape[1] :]], 1)
        return self._policy(features, stacks), self._value(critic), cell

    @nn.compact
    def with_advantages(self, stacks: Tree, actions: Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        seen = self._seen(stacks)
        critic = self._dense_layers(seen, "value_")
        if self.controls:
            hidden = nn.Dense(self.hidden_units, name=f"{ADVANTAGES}_dense")(jnp.concatenate([critic, actions], 1))
            advantages = self._output(1, ADVANTAGES)(nn.relu(hidden))[:, 0]
        else:
            advantages = chosen(self._output(self.num_actions, ADVANTAGES)(critic), actions)
        return self._policy(self._dense_layers(seen), stacks), self._value(critic), advantages

    def _policy(self, features: jax.Array, stacks: Tree) -> jax.Array:
        """Returns the policy's outputs, with log deviations that are the same in every state."""
        count = len(self.controls.bounded) if self.controls else 0
        outputs = masked(self._output(self.num_actions - count, "policy")(features), stacks)
        if not count:
            return outputs
        logs = self.param("log_deviations", nn.initializers.constant(_FIRST_LOG_DEVIATION), (count,))
        return jnp.concatenate([outputs, jnp.broadcast_to(logs.clip(*_LOG_DEVIATIONS), (len(outputs), count))], 1)

    def _value(self, features: jax.Array) -> jax.Array:
        mean = self.variable(VALUE_UNITS, "mean", jnp.zeros, ()).value
        return mean + self.variable(VALUE_UNITS, "deviation", jnp.ones, ()).value * super()._value(features)


class Actor(Trunk):
    """An actor is a policy alone, with the interface of `ActorCritic`.

    Its critics are the learner's, so it has no values to give.
    """

    @property
    def distribution(self) -> Distribution:
        return Factored(self.controls, squashed=True) if self.controls else Categorical()

    @nn.compact
    def __call__(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, None, Cell]:
        features, cell = self._remember(self._features(stacks), first, cell)
        outputs = masked(self._output(self.num_actions, "policy")(features), stacks)
        if not self.controls:
            return outputs, None, cell
        outputs, logs = jnp.split(outputs, [self.num_actions - len(self.controls.bounded)], 1)
        low, high = _LOG_DEVIATIONS
        softly_clipped = low + jax.nn.softplus(high - jax.nn.softplus(high - logs) - low)
        return jnp.concatenate([outputs, softly_clipped], 1), None, cell
