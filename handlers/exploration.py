"""Ways to explore, as pure functions from (N, A) outputs, the step and a key to an action for each row."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax

from jaxcade.handlers.holds import is_held, shares_of
from jaxcade.masks import is_forbidden, nth_legal
from jaxcade.networks.losses.distributions import Distribution
from jaxcade.networks.losses.equations import chosen
from jaxcade.networks.parts import is_users, resolve
from jaxcade.networks.types import Array, Key, Numeric, Schedule

Exploration = Callable[[Array, Numeric, Key], Array]


@dataclass(frozen=True)
class Line:
    """This schedule goes linearly from `start` to `end` in `steps`, after a `delay`."""

    start: float
    end: float
    steps: float
    delay: int = 0

    def __call__(self, step: Numeric) -> Numeric:
        return optax.linear_schedule(self.start, self.end, self.steps, self.delay)(step)


def epsilon_greedy(values: Array, epsilon: Numeric, draws: Array) -> Array:
    """Returns each row's best action, or with the chance `epsilon` a random legal one.

    `draws` are (N, 2) numbers from 0 to 1, which say whether a row explores, and by which action.
    """
    return values.__array_namespace__().where(draws[:, 0] < epsilon, nth_legal(values, draws[:, 1]), values.argmax(1))


@dataclass(frozen=True)
class EpsilonGreedy:
    """This exploration is `epsilon_greedy`, with a schedule for its chance."""

    epsilon: Schedule

    def __call__(self, values: Array, step: Numeric, key: Key) -> Array:
        draws = shares_of(key) if is_held(key) else jax.random.uniform(key, (len(values), 2))
        return epsilon_greedy(jnp.asarray(values), self.epsilon(step), draws)


@dataclass(frozen=True)
class Sampling:
    distribution: Distribution

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def __call__(self, outputs: Array, step: Numeric, key: Key) -> jax.Array:
        """Draws an action for each row from the policy's distribution.

        Where an action is a vector, a hold keeps the noise of one number. With all held, a body would only thrash.
        """
        if not is_held(key):
            return self.distribution.sample(outputs, key)
        held, fresh = (jax.vmap(self.distribution.sample)(outputs, keys) for keys in (key[:, :2], key[:, 2:]))
        if held.ndim == 1:
            return held
        return jnp.where(key[:, :1] % held.shape[1] == jnp.arange(held.shape[1]), held, fresh)


@dataclass(frozen=True)
class Checked:
    """This wraps an exploration that may be a user's. Where that picks a forbidden action, the best one is taken."""

    exploration: Exploration

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def __call__(self, outputs: Array, step: Numeric, key: Key) -> jax.Array:
        actions = self.exploration(outputs, step, key)
        if jnp.shape(actions) != (len(outputs),) or not jnp.issubdtype(actions.dtype, jnp.integer):
            raise ValueError(
                f"the exploration must give an index for each of {len(outputs)} rows, not {jax.typeof(actions)}"
            )
        return jnp.where(is_forbidden(chosen(outputs, actions)), outputs.argmax(1), actions)

    def metrics(self, step: Numeric) -> dict[str, float | None]:
        is_greedy = isinstance(self.exploration, EpsilonGreedy)
        return {"epsilon": float(self.exploration.epsilon(jnp.asarray(step)))} if is_greedy else {}  # type: ignore[attr-defined]


def own_exploration(settings: Any) -> Checked | None:
    """Returns the exploration that the settings `exploration` and `epsilon` ask for, if any."""
    if settings.exploration:
        return Checked(resolve(settings.exploration, "exploration", "__call__"))
    if (epsilon := settings.epsilon) is None:
        return None
    return Checked(EpsilonGreedy(resolve(epsilon, "epsilon") if is_users(epsilon) else Line(epsilon, epsilon, 0)))
