"""The interface of an environment that is written in JAX."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnasium import spaces

from jaxcade.envs.actions import actions_for
from jaxcade.envs.infos import MAX_NUMBERS
from jaxcade.envs.spec import Observation

State = Any
Key = jax.Array
_KINDS = jnp.bool_, jnp.integer, jnp.floating


class Totals(struct.PyTreeNode):
    """The totals are an episode's reward and length so far."""

    reward: jax.Array
    length: jax.Array


class Info(struct.PyTreeNode):
    """An info is what `init`, `reset` and `step` report. `replace` gives a changed copy."""

    obs: Observation
    reward: jax.Array
    terminated: jax.Array
    truncated: jax.Array
    life_lost: jax.Array
    stats: Any = None
    """The stats are the episode's `Totals`, which `EpisodeStatistics` fills in."""
    final: Any = None
    """`AutoReset` puts this step's `Info` from before any restart here, with an episode's true last observation."""
    action_mask: Any = None
    """The mask is true for each action that is legal on `obs`, if only some are."""
    numbers: dict[str, jax.Array] | None = None
    """This holds single numbers by name, such as `is_success`. Those of an episode's last step reach the logs."""
    trace: Any = None
    """The trace holds any arrays, for whoever studies the play step by step."""
    points: Any = None
    """The points are the game's own reward, where a wrapper may have changed `reward`. Scores count them."""

    @classmethod
    def of(
        cls,
        obs: Observation,
        reward: Any = 0,
        terminated: Any = False,
        truncated: Any = False,
        life_lost: Any = False,
        action_mask: Any = None,
        numbers: Mapping[str, Any] | None = None,
    ) -> "Info":
        """Builds an `Info` with fixed types, so that a start and a step have the same structure."""
        flags: Any = (jnp.asarray(flag, bool) for flag in (terminated, truncated, life_lost))
        mask = None if action_mask is None else jnp.asarray(action_mask, bool)
        singles = [(name, jnp.float32(each)) for name, each in (numbers or {}).items() if _is_single(each)]
        reported = dict(singles[:MAX_NUMBERS]) or None
        return cls(obs, jnp.asarray(reward, jnp.float32), *flags).replace(action_mask=mask, numbers=reported)

    @property
    def ended(self) -> jax.Array:
        return self.terminated | self.truncated


class JaxEnv(struct.PyTreeNode, ABC):
    """A JAX environment is a set of pure functions over a state.

    It is a pytree itself, so its fields can be traced and batched.
    """

    @abstractmethod
    def init(self, key: Key) -> tuple[State, Info]:
        """Builds a whole new state, and starts its first episode."""

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        """Starts an episode, and keeps what outlives one."""
        return self.init(key)

    @abstractmethod
    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        """Plays one step with a member of `action_space`. Any randomness lives in the state."""

    @property
    @abstractmethod
    def observation_space(self) -> spaces.Space: ...

    @property
    @abstractmethod
    def action_space(self) -> spaces.Space: ...

    def render(self, state: State) -> jax.Array | None:
        """Returns an (H, W, 3) uint8 picture for people, or None if the environment has none."""
        return None

    @property
    def restarts_are_costly(self) -> bool:
        """Returns whether a batch on a CPU should restart only the copies that ended, one by one."""
        return False


class Wrapper(JaxEnv):
    """This base wrapper passes everything on to `env`."""

    env: JaxEnv

    def init(self, key: Key) -> tuple[State, Info]:
        return self.env.init(key)

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        return self.env.reset(state, key)

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        return self.env.step(state, action)

    @property
    def observation_space(self) -> spaces.Space:
        return self.env.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self.env.action_space

    def render(self, state: State) -> jax.Array | None:
        return self.env.render(state)

    @property
    def restarts_are_costly(self) -> bool:
        return self.env.restarts_are_costly


class Nested(struct.PyTreeNode):
    """This is the state of a `StatefulWrapper`: the inner environment's, and the wrapper's own."""

    inner: State
    own: Any


class StatefulWrapper(Wrapper):
    """A stateful wrapper keeps something of its own beside the inner state."""

    def init(self, key: Key) -> tuple[Nested, Info]:
        inner_key, own_key = jax.random.split(key)
        return self.begin(*self.env.init(inner_key), own_key)

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        inner_key, own_key = jax.random.split(key)
        return self.begin(*self.env.reset(state.inner, inner_key), own_key)

    @abstractmethod
    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        """Adds the wrapper's own state to an episode that has just started."""

    def render(self, state: Nested) -> jax.Array | None:
        return self.env.render(state.inner)


def layers_of(env: JaxEnv) -> Iterator[JaxEnv]:
    """Yields each wrapper from the outside in, and then the game."""
    yield env
    if isinstance(env, Wrapper):
        yield from layers_of(env.env)


def any_action(env: JaxEnv) -> Any:
    """Returns some valid action of the environment, for tracing a step."""
    actions = actions_for(env.action_space)
    return jax.tree.map(jnp.asarray, actions[jnp.asarray(actions.first)])


def static(**options: Any) -> Any:
    """Declares a field that is not traced."""
    return struct.field(pytree_node=False, **options)


def _is_single(value: Any) -> bool:
    return isinstance(value, int | float) or getattr(value, "shape", None) == ()


def is_typed(key: Any) -> bool:
    return jnp.issubdtype(key.dtype, jax.dtypes.prng_key)


def raw(key: Key) -> Key:
    """Returns a random key in the legacy form, which a state can hold whichever form was given."""
    return jax.random.key_data(key) if is_typed(key) else key


def next_key(key: Key) -> Key:
    """Returns the next raw key. Counting costs nothing, where a split would cost as much as a small game's step."""
    return key + jnp.array([0, 1], jnp.uint32)


def strongly_typed(state: State, like: State = None) -> State:
    """Converts a state's leaves to arrays of fixed types, which are those of `like` if it is given.

    Games mix Python's numbers with arrays, and a compiled loop needs the same types in every step.
    """

    def typed(new: Any, old: Any) -> jax.Array:
        old = old if isinstance(old, jax.ShapeDtypeStruct) else jnp.asarray(old)
        return new if is_typed(old) else jnp.asarray(new, old.dtype)

    return jax.tree.map(typed, state, state if like is None else like)


def widened(start: State, step: Callable[[State], State]) -> State:
    """Returns the start in types that hold what steps put there. A sum may begin as `0`, and go on in floats."""

    def wider(old: jax.Array, new: Any) -> jax.Array:
        kinds = [next((at for at, kind in enumerate(_KINDS) if jnp.issubdtype(x.dtype, kind)), 0) for x in (old, new)]
        return old.astype(new.dtype) if kinds[1] > kinds[0] else old

    start = strongly_typed(start)
    while True:  # one part may hand its floats to another only a step later
        before, start = start, jax.tree.map(wider, start, jax.eval_shape(step, start))
        if all(jax.tree.leaves(jax.tree.map(operator.is_, before, start))):
            return start
