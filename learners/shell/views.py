"""The host loop's forms of an algorithm's parts. They work on the objects that scripts hold and may replace."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxcade.handlers import ActionHandler, ActionPolicy, Rollout
from jaxcade.handlers.exploration import EpsilonGreedy, Line
from jaxcade.handlers.holds import is_held, shares_of
from jaxcade.networks.algorithms.descent import TrainState
from jaxcade.networks.algorithms.returns import Batch
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Metrics, Numbers, Part, Tree


@dataclass(frozen=True)
class ThroughCNN:
    """Updates by a `CNN`, which counts them without waiting for their results."""

    cnn: Any

    @property
    def network(self) -> Any:
        return self.cnn.module

    def update(
        self, state: TrainState, batch: Batch, weights: Array, key: Key, numbers: Numbers
    ) -> tuple[TrainState, Metrics]:
        self.cnn.train_state, self.cnn.numbers = state, numbers
        loss, errors = (self.cnn.update(batch), None) if weights is None else self.cnn.weighted_update(batch, weights)
        return self.cnn.train_state, {"loss": loss, "errors": errors}


@dataclass(frozen=True)
class ThroughDataSet:
    """Replay in the host's memory."""

    dataset: Any

    def add(self, store: None, rollout: Rollout, now: Now) -> None:
        self.dataset.add_rollout(rollout)

    def sample(self, store: None, key: Key, now: Now) -> tuple[Batch, Array, Array]:
        return self.dataset.sample(now.batch_size, int(now.n_step), float(now.discount)), None, None

    def prioritize(self, store: Tree, rows: Array, errors: Array, now: Now) -> Tree:
        return store


@dataclass(frozen=True)
class Jitted:
    """A pure replay, with each of its functions compiled by itself."""

    replay: Part

    def __getattr__(self, name: str) -> Any:
        return functools.partial(_read if name == "sample" else _change, self.replay, name)


def _call(replay: Part, name: str, store: Tree, *arguments: Tree) -> Tree:
    return getattr(replay, name)(store, *arguments)


_read, _change = (jax.jit(_call, static_argnums=(0, 1), donate_argnums=donated) for donated in ((), 2))


def through_handler(handler: ActionHandler, samples: bool = False) -> Part:
    takes_draws = "draws" in inspect.signature(handler.get_actions).parameters  # a user's subclass may not

    def choose(outputs: Array, step: Array, key: Key) -> np.ndarray:
        if is_held(key) and takes_draws:
            return handler.get_actions(outputs, draws=shares_of(np.asarray(key)))
        return handler.get_actions(handler.jitter(np.asarray(outputs)) if samples else outputs)

    return choose


def epsilon_greedy_like(handler: ActionHandler, count: int, delay: int = 0, counts_per_step: int = 1) -> EpsilonGreedy:
    """The pure form of a handler that has been annealed `count` times, and perhaps been set by hand since."""
    start, now, end = handler.highest_rand_val, handler.curr_rand_val, handler.lowest_rand_val
    if handler.action_policy is not ActionPolicy.eGreedy or not handler.diff or (now <= end < handler.value_at(count)):
        return EpsilonGreedy(Line(now, now, 0))
    if abs(now - handler.value_at(count)) > 1e-9:
        start = round(now + handler.diff * count, 9)
    return EpsilonGreedy(Line(start, end, (start - end) / handler.diff / counts_per_step, delay))


def follow(handler: ActionHandler, before: int, after: int) -> None:
    """Anneals it as far as its pure form has gone. On its own line, no rounding adds up."""
    if handler.curr_rand_val == handler.value_at(before):
        handler.anneal_to(after)
    else:
        handler.anneal(after - before)
