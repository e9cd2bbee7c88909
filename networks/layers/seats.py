"""The networks of games of several agents."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.masks import without_mask
from jaxcade.networks.layers.actor_critic import VALUE, VectorActorCritic
from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.trunk import Seen, masked
from jaxcade.networks.losses.equations import improved_logits
from jaxcade.networks.types import Array, Tree
from jaxcade.seats import SEAT, WORLD, without_world

MIXTURE, EXPLORING = "mixture", "exploring"
_LEAST_BONUS = 0.02
"""Saved action values are played with this entropy bonus. Training gives its own, in the collection `EXPLORING`."""


class SeatActorCritic(VectorActorCritic):
    """This actor-critic plays the seats of a game. Its value sees any global state, and its policy never does."""

    separate_weights: bool = False
    action_values: bool = False

    def __call__(
        self, stacks: Tree, first: Array | None = None, cell: Cell = None
    ) -> tuple[jax.Array, jax.Array, Cell]:
        outputs, values, cell = self.heads(stacks, first, cell)
        if not self.action_values:
            return outputs, values, cell
        bonus = self.get_variable(EXPLORING, "entropy_bonus", _LEAST_BONUS)
        improved = masked(improved_logits(outputs, values, bonus), stacks)
        return improved, (jax.nn.softmax(improved) * values).sum(-1), cell

    @nn.compact
    def heads(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, jax.Array, Cell]:
        """Returns the policy's own outputs, the value of the state or else of each action, and the new cell."""
        if not self.separate_weights:
            return self._one(stacks, first, cell)
        seats = stacks[SEAT][:, -1]
        return self._picked(seats.shape[1], seats.argmax(1), stacks, first, cell)

    @nn.compact
    def features(self, stacks: Tree) -> jax.Array:
        if self.separate_weights or isinstance(self, Mixture):
            raise ValueError("these weights hold several networks, and so have no one trunk")
        return self._features(without_world(stacks))

    def _one(self, stacks: Tree, first: Array | None, cell: Cell) -> tuple[jax.Array, jax.Array, Cell]:
        seen = known = self._seen(without_world(stacks))
        if (world := stacks.get(WORLD)) is not None:
            scaling = self._scaling(len(without_mask(stacks)) - 1, world)
            known = Seen(jnp.concatenate([seen.features, self._see(world, scaling)], 1), {})
        if self.action_values:
            features, cell = self._remember(self._dense_layers(seen), first, cell)
            logits, values = self._policy(features, stacks), self._output(self.num_actions, VALUE)(features)
            values += self._output(1, "state_value")(features) + self._local(seen, "local_value")
        else:
            logits, values, cell = self._outputs(stacks, seen, known, first, cell)
        return logits + self._local(seen, "local_policy"), values, cell

    def _local(self, seen: Seen, name: str) -> jax.Array | float:
        """Judges each action by what is at its place, so that a pattern which is learned in one serves in all."""
        return 0.0 if seen.places is None else self._output(1, name)(seen.places)[..., 0]

    def _picked(self, count: int, picks: Array, *inputs: Tree) -> Tree:
        """Runs `count` sets of weights, and takes each row's results from one of them."""
        axes: Any = {"params": 0, True: None}
        each = nn.vmap(SeatActorCritic._one, axes, {"params": True}, in_axes=None, axis_size=count)
        return jax.tree.map(lambda part: part[picks[: part.shape[1]], jnp.arange(part.shape[1])], each(self, *inputs))


class Mixture(SeatActorCritic):
    """A mixture draws one of several policies as each game starts. Without noise to draw by, it takes the likeliest."""

    members: int = 1

    @nn.compact
    def heads(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, jax.Array, Cell]:
        shares, rows = self.variable(MIXTURE, "shares", jnp.ones, self.members).value, len(stacks[SEAT])
        drawn = jnp.full(rows, shares.argmax())
        if self.has_rng("noise"):
            drawn = jax.random.choice(self.make_rng("noise"), self.members, (rows,), p=shares)
        earlier, cell = cell or (drawn, None)
        picks = drawn if first is None else jnp.where(first[0], drawn, earlier)
        outputs, values, cell = self._picked(self.members, picks, stacks, first, cell)
        return outputs, values, (picks, cell)
