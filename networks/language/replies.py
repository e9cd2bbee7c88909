"""Writes an action that is a text, token by token, and always within what its space allows."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade import texts
from jaxcade.controls import TextForm
from jaxcade.masks import FORBIDDEN
from jaxcade.networks.language.base_model import BaseModel
from jaxcade.networks.language.choices import Read
from jaxcade.networks.language.decoder import product
from jaxcade.networks.language.transcript import END_OF_ACTION, Turns
from jaxcade.networks.losses.equations import chosen, entropy
from jaxcade.networks.types import Array, Key

_NEVER = 1 << 30


class _Rules(NamedTuple):
    outputs: Array
    """This is the model's output matrix, with only the rows of the tokens that can occur."""
    lengths: Array
    """These are the characters that each of those adds, as a reply's first token and as a later one."""
    is_end: Array
    min_length: int
    max_length: int


class Replies:
    """A reply ends at a line break or at the model's own end token, and after `longest` tokens at the latest."""

    def __init__(self, base: BaseModel, form: TextForm, longest: int) -> None:
        self._form, self.longest = form, min(longest, form.max_length + 1)
        if form.min_length > self.longest:
            raise ValueError(f"an action has at least {form.min_length} characters; give reply_tokens as many")
        vocabulary, characters = range(base.layout.vocabulary), set(form.characters)
        self._pieces = [base.text_of([token]) for token in vocabulary]
        self._line_break = base.tokens_of(END_OF_ACTION)[-1]
        ends = {*base.layout.end_tokens, *[self._line_break] * (END_OF_ACTION not in characters)}
        self._ends = ends or {self._line_break}
        ways = [piece.removeprefix(" ") for piece in self._pieces], self._pieces
        lengths = np.array(
            [[len(each) if each and characters >= set(each) else _NEVER for each in way] for way in ways]
        )
        is_end = np.isin(vocabulary, list(self._ends))
        if not (lengths == 1).any(1).all():
            raise ValueError(f"the model {base.name} has no token for any of the characters {form.characters[:40]!r}")
        self._tokens = np.flatnonzero((lengths < _NEVER).any(0) | is_end)
        limits = form.min_length, form.max_length
        self._rules = _Rules(base.output[self._tokens], lengths[:, self._tokens], is_end[self._tokens], *limits)

    def write(self, read: Read, games: list[Turns], key: Key | None) -> list[Turns]:
        """Returns the games with a reply each. Without a key, each token is the likeliest."""
        games = [game._replace(tokens=game.question) for game in games]
        for step in range(self.longest):
            if not (unfinished := [game for game in games if not (step and game.tokens[-1] in self._ends)]):
                break
            hidden = read([game.tokens for game in unfinished])
            with jax.disable_jit(False):
                written = np.resize([len(self._text(game.answer)) for game in unfinished], len(hidden))
                picks = np.asarray(_picks(hidden, self._rules, written, key, step))
            for game, pick in zip(unfinished, picks, strict=False):
                game.tokens.append(int(self._tokens[pick]))
        return games

    def __call__(self, read: Read, games: list[Turns]) -> tuple[jax.Array, jax.Array]:
        """Returns the outputs of `Written` for the games' replies, and the hidden state before each reply."""
        places = [(row, at) for row, game in enumerate(games) for at in range(len(game.answer))]
        sequences = [games[row].tokens[: games[row].asked + at] for row, at in places]
        hidden = read(sequences + [game.question for game in games])
        written = [len(self._text(games[row].answer[:at])) for row, at in places]
        picks = np.searchsorted(self._tokens, [games[row].answer[at] for row, at in places])
        slots = np.full((len(games), self.longest), len(hidden), np.int32)
        slots[tuple(np.array(places, int).reshape(-1, 2).T)] = range(len(places))
        codes = texts.encode([self._text(game.answer) for game in games], self._form.max_length)
        columns = (np.resize(np.array(each, np.int32), len(hidden)) for each in (written, picks))
        with jax.disable_jit(False):
            return _outputs(hidden, self._rules, *columns, slots, codes, len(places) + np.arange(len(games)))

    def closed(self, tokens: list[int]) -> list[int]:
        """Returns a game's tokens as the next turn follows them, with a line break in place of any end token."""
        return [*tokens[: -1 if tokens[-1] in self._ends else None], self._line_break]

    def _text(self, tokens: list[int]) -> str:
        return "".join(self._pieces[token] for token in tokens if token not in self._ends).removeprefix(" ")


def _logits(hidden: jax.Array, rules: _Rules, written: Array) -> jax.Array:
    """Returns the logits of the tokens that may follow so many `written` characters."""
    written = written[:, None]
    fits = written + jnp.where(written == 0, rules.lengths[0], rules.lengths[1]) <= rules.max_length
    is_allowed = jnp.where(rules.is_end, written >= rules.min_length, fits)
    return jnp.where(is_allowed, product(hidden, rules.outputs.T), FORBIDDEN)


@jax.jit
def _picks(hidden: jax.Array, rules: _Rules, written: Array, key: Key | None, step: int) -> jax.Array:
    logits = _logits(hidden, rules, written)
    return logits.argmax(1) if key is None else jax.random.categorical(jax.random.fold_in(key, step), logits)


@jax.jit
def _outputs(
    hidden: jax.Array, rules: _Rules, written: Array, picks: Array, slots: Array, codes: Array, questions: Array
) -> tuple[jax.Array, jax.Array]:
    logits = _logits(hidden, rules, written)
    log_probs, entropies = (
        jnp.append(each, 0)[slots] for each in (chosen(jax.nn.log_softmax(logits), picks), entropy(logits))
    )
    return jnp.column_stack([codes, log_probs, entropies.sum(1)]), hidden[questions]
