"""A module with weights from elsewhere, as a network's body or its torso."""

import functools
from typing import Any, ClassVar

import flax.core
import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.types import Network, Tree


class Pretrained(nn.Module):
    """This module wraps pretrained weights, which become part of the network and of its files.

    A subclass writes `load`.
    """

    rate_share: ClassVar[float] = 0.0
    """The module learns at this share of the learning rate. With 0 it is frozen, and its weights get no gradient."""
    dtype: ClassVar[str] = "float32"
    """The module computes in this type. Its weights are kept in float32."""

    def __post_init__(self) -> None:
        _loaded(type(self).load)  # now, as inside a network's call the module would become a layer of that
        super().__post_init__()

    @staticmethod
    def load() -> tuple[Network, Tree]:
        """Returns the pretrained module, and its variables as its `apply` takes them."""
        raise NotImplementedError("a Pretrained module needs a `load` that returns a module and its variables")

    def blank(self, rows: int) -> Tree:
        return _loaded(type(self).load)[0].blank(rows)

    @nn.compact
    def __call__(self, *inputs: Tree) -> Tree:
        module, first = _loaded(type(self).load)
        variables = self.variable("pretrained", "variables", _cast, first, "float32").value
        if self.rate_share:
            changes = self.param("changes", lambda _: jax.tree.map(jnp.zeros_like, variables["params"]))
            variables = variables | {"params": jax.tree.map(self._moved, variables["params"], changes)}
        return _cast(module.apply(*_cast((variables, *inputs), self.dtype)), "float32")

    def _moved(self, weights: jax.Array, change: jax.Array) -> jax.Array:
        """Returns the pretrained weights, moved by `rate_share` of the trained change.

        The optimiser sees the weights' own gradient, and they follow that share of its steps, whatever it is.
        """
        fixed = jax.lax.stop_gradient(change)
        return weights + self.rate_share * fixed + (change - fixed)


@functools.cache
def _loaded(load: Any) -> tuple[Network, Tree]:
    module, variables = load()
    return module, jax.device_get(nn.meta.unbox(flax.core.unfreeze(variables)))


def _cast(tree: Tree, dtype: str) -> Tree:
    return jax.tree.map(lambda x: jnp.asarray(x, dtype) if jnp.issubdtype(x.dtype, jnp.floating) else x, tree)
