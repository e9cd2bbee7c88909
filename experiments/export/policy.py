"""A trained policy as a pure JAX function, from the environment's own observation to its own action."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxcade import masks
from jaxcade.envs.interface import Interface
from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.networks.blueprint import VALUES, outputs_for
from jaxcade.networks.layers.backend import portable_layers
from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.seats import MIXTURE
from jaxcade.networks.model import Model
from jaxcade.networks.policy import push
from jaxcade.networks.types import Array, Key, Tree
from jaxcade.texts import texts_in

DRAWS = 2
"""A mixed strategy takes this many numbers from 0 to 1: one picks the action, and one a mixture's member."""


class State(NamedTuple):
    """A state holds what an agent remembers of each environment's episode."""

    stacks: Observation
    cell: Cell

    @classmethod
    def blank(cls, cnn: Model, spec: EnvSpec, count: int) -> "State":
        dtypes = spec.map_parts(lambda part: part.dtype)
        stacks = jax.tree.map(lambda dtype, shape: np.zeros((count, *shape[1:]), dtype), dtypes, cnn.inpShape)
        return cls(stacks, cnn.blank_cell(count))


class PurePolicy:
    """This function plays as `Agent.predict` does, but checks nothing, so `jax.jit` and its kin accept it."""

    def __init__(self, cnn: Model, spec: EnvSpec, interface: Interface) -> None:
        if texts_in(spec.observation):
            raise ValueError(
                "these weights read text, which a pure function or an ONNX file cannot take; use `predict`"
            )
        self._module, self._variables = cnn.module.clone(precision="float32"), cnn.get_variables()
        self._reader, self._actions, self._is_policy = *interface, outputs_for(cnn.settings) != VALUES
        self.observation_space, self.action_space = self._reader.space, self._actions.space
        self.mask_size = self._actions.own_mask_size if spec.masks else 0
        """An action mask has this many entries. It is 0 for weights that were trained without masks."""
        has_rivals = bool(spec.seats and not spec.seats.is_cooperative)
        self._samples = has_rivals and self._is_policy and not spec.controls
        self.is_mixed = self._samples or MIXTURE in self._variables
        """This says whether the policy is a mixed strategy, which needs a key."""
        self._blank = State.blank(cnn, spec, 1)
        flat, self._unravel = ravel_pytree(jax.tree.map(np.float32, self._blank))
        self.memory_size = 1 + flat.size if cnn.frame_stack > 1 or self._blank.cell is not None else 0
        """A row of memory has this many floats. It is 0 for a policy that remembers nothing."""

    def __call__(
        self,
        observation: Observation,
        memory: Array | None = None,
        action_mask: Array | None = None,
        key: Key | None = None,
    ) -> tuple[Tree, jax.Array]:
        """Returns the actions for a batch of observations, and the memory for the next call.

        Args:
            memory: What the last call returned. A row of zeros starts an episode, and None starts one in every row.
            action_mask: The legal actions, a row for each observation, unless the observation holds them.
            key: A random key, for a mixed strategy.
        """
        rows = jax.tree.leaves(observation)[0].shape[0]
        if self.is_mixed and key is None:
            raise ValueError("these weights hold a mixed strategy, which draws its actions; pass key=")
        draws = jax.random.uniform(key, (rows, DRAWS)) if self.is_mixed and key is not None else None
        memory = jnp.zeros((rows, self.memory_size)) if memory is None else memory
        return jax.vmap(self.for_one)(observation, memory, action_mask, draws)

    @portable_layers()
    def for_one(self, observation: Observation, memory: Tree, mask: Tree, draws: Array | None) -> Tree:
        """Does the same for one observation, with no axis of rows, and with the random numbers given."""
        if mask is None and isinstance(observation, Mapping):
            mask = observation.get(masks.NAME, masks.mask_of(observation))
        if self.mask_size and mask is None:
            raise ValueError("these weights know only legal actions; pass action_mask=")
        frames = self._reader.on_device(self._reader.unchecked(jax.tree.map(lambda part: part[None], observation)))
        legal = self._actions.legal(_flat(mask)).astype(jnp.uint8) if self.mask_size else None
        state, first = self._blank, np.ones(1, bool)
        if self.memory_size:
            state, first = jax.tree.map(_typed_like, self._unravel(memory[1:]), self._blank), memory[:1] == 0
        stacks, variables = push(state.stacks, masks.with_mask(frames, legal), first), self._variables
        if draws is not None and MIXTURE in variables:
            shares = variables[MIXTURE]["shares"]
            variables = variables | {MIXTURE: {"shares": jax.nn.one_hot(_drawn(shares, draws[1]), len(shares))}}
        outputs, _, cell = self._module.apply(variables, stacks, first[None], state.cell, method="unrolled")
        if self.memory_size:
            memory = jnp.concatenate([jnp.ones(1), *(each.ravel() for each in jax.tree.leaves((stacks, cell)))])
        return jax.tree.map(lambda part: part[0], self._actions[self._chosen(outputs, draws)]), memory

    def _chosen(self, outputs: jax.Array, draws: Array | None) -> jax.Array:
        if self._samples and draws is not None:
            return _drawn(jax.nn.softmax(outputs[0]), draws[0])[None]
        return self._module.distribution.mode(outputs) if self._is_policy else outputs.argmax(1)


def _drawn(shares: Array, draw: Array) -> jax.Array:
    totals = jnp.cumsum(shares)
    return ((totals >= draw * totals[-1]) & (shares > 0)).astype(jnp.int32).argmax()


def _flat(mask: Tree) -> jax.Array:
    return jnp.concatenate([branch.reshape(1, -1) for branch in jax.tree.leaves(mask)], 1)


def _typed_like(floats: jax.Array, blank: Array) -> jax.Array:
    return floats.astype(blank.dtype)
