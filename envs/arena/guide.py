"""Tells a learner how much nearer to the food each decision has brought it."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.parts import Array, Parts
from jaxcade.envs.arena.routes import FAR, Routes
from jaxcade.envs.arena.world import World
from jaxcade.envs.functional.base import Info, Key, Nested, Wrapper
from jaxcade.envs.functional.masked_map import sparingly

_STALE = 4.0
"""Food may move this far before the routes are found again."""


class _Food(NamedTuple):
    """This records the food that the routes lead to."""

    is_there: Array
    places: Array

    @classmethod
    def among(cls, parts: Parts) -> Self:
        is_there = parts.trait("worth") > 0
        return cls(is_there, jnp.stack([parts.x, parts.y, parts.z]) * is_there)


class _Guide(NamedTuple):
    routes: Routes
    food: _Food
    length: Array
    bearing: Array
    """`length` and `bearing` describe the agent's route."""

    @classmethod
    def of(cls, world: World) -> Self:
        parts = world.scenery.parts
        return cls(Routes.of(parts), _Food.among(parts), jnp.float32(FAR), jnp.float32(0))

    def following(self, world: World) -> Self:
        length, bearing = self.routes.route_from(world.agent.position)
        is_known = length <= FAR
        return self._replace(
            length=jnp.where(is_known, length, self.length), bearing=jnp.where(is_known, bearing, self.bearing)
        )


class Guided(Wrapper):
    """This wrapper adds three numbers about the agent's route to the food to each step's numbers.

    Two describe the route as it was when the action was chosen: `route_length`, which is `FAR` if there is none, and
    `route_turn`, in radians to the agent's right. `progress` is how much shorter it has become. No loop earns any, as
    with the potentials of Ng and others (1999).
    """

    def init(self, key: Key) -> tuple[Nested, Info]:
        return _begun(*self.env.init(key))

    def reset(self, state: Nested, key: Key) -> tuple[Nested, Info]:
        return _begun(*self.env.reset(state.inner, key))

    def step(self, state: Nested, action: jax.Array) -> tuple[Nested, Info]:
        world, info = self.env.step(state.inner, action)
        old, food = state.own, _Food.among(world.scenery.parts)
        has_merged = world.age <= state.inner.age
        is_new = has_merged | (food.is_there != old.food.is_there).any()
        is_stale = is_new | (abs(food.places - old.food.places).max() > _STALE)
        new = sparingly(is_stale & ~info.ended, _surveyed, old, world.scenery.parts).following(world)
        return Nested(world, new), _told(info, state, jnp.where(is_new, 0, old.length - new.length))

    def render(self, state: Nested) -> jax.Array | None:
        return self.env.render(state.inner)


def _begun(world: World, info: Info) -> tuple[Nested, Info]:
    state = Nested(world, _Guide.of(world).following(world))
    return state, _told(info, state, jnp.float32(0))


def _surveyed(guide: _Guide, parts: Parts) -> _Guide:
    return guide._replace(routes=Routes.of(parts), food=_Food.among(parts))


def _told(info: Info, before: Nested, progress: Array) -> Info:
    turn = (before.own.bearing - before.inner.heading + jnp.pi) % (2 * jnp.pi) - jnp.pi
    own = {"progress": progress, "route_length": before.own.length, "route_turn": turn}
    return info.replace(numbers=(info.numbers or {}) | own)
