"""Atari's rules of play, for a game whose step is one frame. Innermost first: sticky actions, no-ops, frame skip."""

import jax
import jax.numpy as jnp

from jaxcade.envs.functional.base import Info, Key, Nested, State, StatefulWrapper, Wrapper, next_key, raw, static

_NOOP = 0


class StickyActions(StatefulWrapper):
    """This wrapper repeats the previous action in place of the given one, with the probability `chance`."""

    chance: float = 0.25

    def begin(self, inner: State, info: Info, key: Key) -> tuple[Nested, Info]:
        return Nested(inner, (jnp.int32(_NOOP), raw(key))), info

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        held, key = state.own
        action = jnp.where(jax.random.bernoulli(key, self.chance), held, action).astype(jnp.int32)
        inner, info = self.env.step(state.inner, action)
        return Nested(inner, (action, next_key(key))), info


class NoopStarts(Wrapper):
    """This wrapper starts an episode with 0 to `most` steps of action 0.

    They earn nothing, and stop short of any ending.
    """

    most: int = 30

    def init(self, key: Key) -> tuple[State, Info]:
        inner_key, own_key = jax.random.split(key)
        return self._wait(*self.env.init(inner_key), own_key)

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        inner_key, own_key = jax.random.split(key)
        return self._wait(*self.env.reset(state, inner_key), own_key)

    def _wait(self, state: State, start: Info, key: Key) -> tuple[State, Info]:
        def wait(carry: tuple) -> tuple:
            left, state, _ = carry
            state, info = self.env.step(state, jnp.int32(_NOOP))
            return _unless(info.ended, (0, *carry[1:]), (left - 1, state, info.obs))

        count = jax.random.randint(key, (), 0, self.most + 1)
        _, state, obs = jax.lax.while_loop(lambda carry: carry[0] > 0, wait, (count, state, start.obs))
        return state, start.replace(obs=obs)


class FrameSkip(Wrapper):
    """This wrapper holds each action for this many `frames`, or until the episode ends, and sums their rewards."""

    frames: int = static(default=4)

    def __post_init__(self) -> None:
        if self.frames < 1:
            raise ValueError(f"frames must be at least 1, not {self.frames}")

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        def play(_: int, carry: tuple[State, Info]) -> tuple[State, Info]:
            state, info = self.env.step(carry[0], action)
            so_far = carry[1]
            info = info.replace(reward=so_far.reward + info.reward, life_lost=so_far.life_lost | info.life_lost)
            info = info.replace(points=jax.tree.map(jnp.add, so_far.points, info.points))
            return _unless(so_far.ended, carry, (state, info))

        # Starting from zeros keeps the first frame inside the loop, so the game is compiled once.
        shapes = jax.eval_shape(self.env.step, state, action)[1]
        return jax.lax.fori_loop(0, self.frames, play, (state, jax.tree.map(jnp.zeros_like, shapes)))


def _unless(is_over: jax.Array, old: tuple, new: tuple) -> tuple:
    return jax.tree.map(lambda old, new: jnp.where(is_over, old, new), old, new)
