"""Wrappers that change where episodes start."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.functional.base import Info, Key, Nested, State, StatefulWrapper, raw, static, strongly_typed


class Injected(NamedTuple):
    is_set: jax.Array
    start: tuple[State, Info]


class StateInjection(StatefulWrapper):
    """This wrapper starts every episode from a state of your choice, once `inject` has given it one."""

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        return Nested(inner, Injected(jnp.bool_(False), strongly_typed((inner, info)))), info

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        starts = state.own.start, self.env.reset(state.inner, key)
        inner, info = jax.tree.map(lambda given, usual: jnp.where(state.own.is_set, given, usual), *starts)
        return Nested(inner, state.own), info

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, info = self.env.step(state.inner, action)
        return state.replace(inner=inner), info


def inject(state: State, start: State, info: Info) -> State:
    """Returns a state in which the `StateInjection` plays on from `start`, and returns there at every restart.

    `start` and its `info` are of the game inside that wrapper. A batch takes one for all copies, or one for each.
    """

    def is_ours(part: Any) -> bool:
        return isinstance(part, Nested) and isinstance(part.own, Injected)

    def injected(part: Any) -> Any:
        if not is_ours(part):
            return part
        new = strongly_typed(Injected(jnp.bool_(True), (start, info)), part.own)
        own = jax.tree.map(lambda old, new: jnp.broadcast_to(new, old.shape), part.own, new)
        return Nested(own.start[0], own)

    if not any(map(is_ours, jax.tree.leaves(state, is_ours))):
        raise ValueError("this state has no StateInjection in it; wrap the game in one")
    return jax.tree.map(injected, state, is_leaf=is_ours)


class PooledInit(StatefulWrapper):
    """When games of a batch end, this wrapper builds only `pool_size` new ones, and each copy draws one of those.

    It calls the game's `init`, and so keeps nothing that would outlive an episode. Where no game has just ended, as at
    the start of an evaluation, each copy gets a game of its own.
    """

    pool_size: int = static(default=8)

    def __post_init__(self) -> None:
        if self.pool_size < 1:
            raise ValueError(f"pool_size must be at least 1, not {self.pool_size}")

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        return Nested(inner, jnp.bool_(False)), info

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        @jax.custom_batching.custom_vmap
        def start(env: Any, key: Key, has_ended: jax.Array) -> tuple[State, Info]:
            return strongly_typed(env.init(key))

        @start.def_vmap
        def start_batch(size: int, is_batched: Any, env: Any, keys: Key, has_ended: jax.Array) -> tuple[Any, Any]:
            if any(jax.tree.leaves(is_batched[0])):
                raise ValueError("copies with parameters of their own cannot share a pool of starts")
            keys, starts = jnp.broadcast_to(keys, (size, 2)), jax.vmap(lambda key: strongly_typed(env.init(key)))

            def pooled() -> Any:
                pool = starts(jax.random.split(keys.sum(0), self.pool_size))  # any copy's new key changes the sum
                picks = jax.vmap(lambda key: jax.random.randint(key, (), 0, self.pool_size))(keys)
                return jax.tree.map(lambda part: part[picks], pool)

            batch = jax.lax.cond(has_ended.any(), pooled, lambda: starts(keys))
            return batch, jax.tree.map(lambda _: True, batch)

        inner, info = start(self.env, raw(key), state.own)
        return self.begin(inner, info, key)

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        inner, info = self.env.step(state.inner, action)
        return Nested(inner, info.ended), info

    @property
    def restarts_are_costly(self) -> bool:
        return False
