"""The critics of SAC and REPPO, which value an action of the policy's."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.trunk import Seen, Trunk
from jaxcade.networks.types import Array, Tree

_HEAD_LAYERS = 2
_STATISTICS_KEPT = 0.95


class Critic(Trunk):
    """A critic has several heads of dense layers, which share any convolutions and any torso."""

    heads: int = 1
    each_action: tuple[int, ...] = ()
    """This is the shape of a head's output for one action."""
    predicts_features: bool = False
    """This says whether the critic also predicts its own features in the next step."""
    batch_norm: bool = False
    """This says whether the heads normalise each feature over the batch, in the pass that trains them."""

    def __call__(self, stacks: Tree, actions: Array | None) -> tuple[jax.Array, jax.Array, Array | None]:
        return self.valued(self.encoded(stacks), actions)

    def encoded(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> jax.Array:
        """Returns the encoding of the states, which is all that does not depend on the action."""
        return self.remembered(stacks, first, cell)[0]

    @nn.compact
    def remembered(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, Cell]:
        seen = self._seen(stacks)
        if not self.memory:
            return seen.features, None
        return self.memory(self._dense_layers(seen, "shared_"), first, cell)

    @nn.compact
    def valued(self, encoded: jax.Array, actions: Array | None) -> tuple[jax.Array, jax.Array, Array | None]:
        """Returns the heads' outputs, the first head's features, and any prediction of the next features.

        For vectors the outputs are (heads, B, *each_action), of those `actions`. For indices they have an axis of
        all actions after B.
        """
        shape = self.each_action if self.controls else (self.num_actions, *self.each_action)
        seen = Seen(jnp.concatenate([encoded, actions], 1) if self.controls and actions is not None else encoded, {})
        features = [self._head_layers(seen, f"head{index}_") for index in range(self.heads)]
        size = math.prod(shape)
        outputs = [self._output(size, f"head{index}_output")(each) for index, each in enumerate(features)]
        foreseen = (
            self._dense(self.hidden_units, "foresight")(features[0])
            if self.predicts_features and self.controls
            else None
        )
        return jnp.stack(outputs).reshape(self.heads, len(seen.features), *shape), features[0], foreseen

    def _head_layers(self, seen: Seen, prefix: str) -> jax.Array:
        if not self.batch_norm:
            return self._dense_layers(seen, prefix, at_least=_HEAD_LAYERS)
        features, trains = seen.features, self.has_rng("dropout")
        for index in range(_HEAD_LAYERS):
            name = f"{prefix}dense{index}"
            norm = nn.BatchNorm(not trains, momentum=_STATISTICS_KEPT, name=f"{name}_norm")
            features = nn.relu(norm(self._dense(self.hidden_units, name)(features)))
        return features


def with_unit_kernels(params: Tree) -> Tree:
    """Returns a critic's weights with a length of 1 for each unit before a norm.

    The norm hides that length, but as it grew, each step of the optimiser would do less.
    """

    def scaled(layer: Tree) -> Tree:
        lengths = jnp.linalg.norm(layer["kernel"], axis=0)
        return {"kernel": layer["kernel"] / lengths, "bias": layer["bias"] / lengths}

    return params | {
        name: scaled(params[name]) for name in params if name.startswith("head") and f"{name}_norm" in params
    }
