"""A language model as the network of a policy: a torso that remembers the game's tokens, with adapters and a value."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.networks.language.choices import Choices
from jaxcade.networks.language.decoder import rms_norm
from jaxcade.networks.language.reader import Reader
from jaxcade.networks.language.replies import Replies
from jaxcade.networks.language.transcript import PROMPT, Turns, packed, unpacked, written
from jaxcade.networks.layers.actor_critic import VALUE
from jaxcade.networks.layers.memory import Cell
from jaxcade.networks.layers.trunk import Trunk, masked
from jaxcade.networks.losses.distributions import Categorical, Distribution, Written
from jaxcade.networks.types import Array, Tree

ADAPTERS = "adapters"
_VALUE_GAIN = 0.25
"""The value reads the hidden state at this size, so that the adapters' learning rate suits it too."""


class LanguagePolicy(Trunk):
    """This network has the interface of `ActorCritic`. Its frozen base is in `reader`, and in no variable."""

    reader: Reader = None  # type: ignore[assignment]
    actions: Choices | Replies = None  # type: ignore[assignment]
    lora_rank: int = 8
    context_tokens: int = 1024
    history: bool = True

    is_on_host = True

    @property
    def distribution(self) -> Distribution:
        return Written(self.controls.size) if self.controls else Categorical()

    def blank_variables(self, key: jax.Array) -> Tree:
        layout = self.reader.base.layout
        value = {"kernel": jnp.zeros((layout.width, 1)), "bias": jnp.zeros(1)}
        return {"params": {ADAPTERS: layout.blank_adapters(key, self.lora_rank), VALUE: value}}

    def blank_cell(self, rows: int) -> Cell:
        return packed([Turns([])] * rows, self._context)

    def reference_params(self, params: Tree) -> Tree:
        return jax.tree.map(jnp.zeros_like, params)

    def as_replayed(self, stacks: Tree, cells: Cell) -> Tree:
        return stacks, cells

    def __call__(
        self, stacks: Tree, first: Array | None = None, cell: Cell = None
    ) -> tuple[jax.Array, jax.Array, Cell]:
        """Looks at one more step of each game, or else at steps that were played, as `as_replayed` gives them."""
        if isinstance(stacks, tuple):
            return self._judged(stacks[0], unpacked(stacks[1]))
        return self._judged(stacks, self._continued(stacks, first, cell))

    def unrolled(self, stacks: Tree, first: Array | None = None, cell: Cell = None) -> tuple[jax.Array, Array, Cell]:
        """Takes one step of each game. It writes any action that is a text, by sampling if it has a key for noise."""
        games = self._continued(stacks, first, cell)
        if isinstance(self.actions, Replies):
            games = self.actions.write(self._read, games, self.make_rng("noise") if self.has_rng("noise") else None)
        return self._judged(stacks, games)

    @nn.compact
    def _judged(self, stacks: Tree, games: list[Turns]) -> tuple[jax.Array, jax.Array, Cell]:
        outputs, hidden = self.actions(self._read, games)
        values = nn.Dense(1, name=VALUE)(_VALUE_GAIN * rms_norm(hidden, 1e-6))[:, 0]
        return masked(outputs, stacks), values, packed(games, self._context)

    def _read(self, sequences: list[list[int]]) -> jax.Array:
        return self.reader(self.get_variable("params", ADAPTERS), sequences)

    def _continued(self, stacks: Tree, first: Any, cell: Cell) -> list[Turns]:
        return list(map(self._asked, unpacked(cell), written(stacks), np.ravel(first)))

    def features(self, stacks: Tree) -> jax.Array:
        raise ValueError("a language model is a torso all through, so it has no features from before one")

    def after_acting(self, cell: Cell, actions: Array) -> Cell:
        if isinstance(self.actions, Replies):  # it has written them itself
            return cell
        said = (self.actions.spellings[action] for action in np.asarray(actions).tolist())
        games = [game._replace(tokens=game.question + own) for game, own in zip(unpacked(cell), said, strict=True)]
        return packed(games, self._context)

    @property
    def _context(self) -> int:
        return min(self.context_tokens, self.reader.base.layout.context)

    def _asked(self, game: Turns, observation: str, is_first: Any) -> Turns:
        """Returns a game with its newest observation. If that does not fit, the turns after its first are forgotten."""
        base, room = self.reader.base, self._context - self.actions.longest - 1
        seen = base.tokens_of(observation)
        new = seen + base.tokens_of(PROMPT)
        if self.history and game.tokens and not is_first:
            so_far = self.actions.closed(game.tokens) if isinstance(self.actions, Replies) else game.tokens
            opening = game.tokens[: game.opening] + base.tokens_of("\n")
            for kept in so_far, opening:
                if (length := len(kept) + len(new)) <= room:
                    return Turns(kept + new, game.opening, length)
        if (length := len(base.opening) + len(new)) > room:
            remedy = "raise context_tokens" if self._context < base.layout.context else "this model has no longer one"
            raise ValueError(
                f"an observation of {length:,} tokens and an action of up to {self.actions.longest + 1} do not fit the "
                f"context of {self._context:,} tokens; {remedy}"
            )
        return Turns(base.opening + new, len(base.opening) + len(seen), length)
