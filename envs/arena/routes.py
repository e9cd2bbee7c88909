"""A map of how far the food is from each place, round the walls and up the ramps. No agent ever sees it."""

from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.kinds import TAGS
from jaxcade.envs.arena.parts import SIDE, Array, Parts
from jaxcade.envs.arena.physics import AGENT_RADIUS

FAR = 120.0
"""This length stands for a route that does not exist."""
_CELLS = int(SIDE)
_CENTRES = np.arange(_CELLS, dtype="f") + 0.5
_WORSE_FOOD = 60.0
"""A route counts as this much longer if it leads to green food too soon, or to any but the largest."""
_DANGER, _EFFORT = 25.0, 3.0
"""These are the costs of a cell that would end the episode, and of one that is hot or has a block in it."""
_STEP_UP, _HEADROOM, _FOOD_REACH = 0.15, 1.0, 1.2


class Routes(NamedTuple):
    """This map of the routes to the food has, in each field, a number for each cell of the floor, by x and z."""

    length: Array
    bearing: Array
    """The bearing is the direction in which the route leaves the cell, in radians clockwise from +z."""
    floor: Array
    """The floor is the lowest that the agent can be and still roll onto the cell."""

    @classmethod
    def of(cls, parts: Parts) -> Self:
        each = parts.pick(np.s_[:, None, None])
        x, z = each.to_own(_CENTRES[:, None] - each.x, _CENTRES - each.z)
        margin = each.radius + AGENT_RADIUS
        covers = (abs(x) < each.half_x + margin) & (abs(z) < each.half_z + margin)
        height, slope = _terrain(each, covers, z.clip(-each.half_z, each.half_z))

        penalty = _penalties(parts)[:, None, None]
        is_near = (penalty < FAR) & (x**2 + z**2 < _FOOD_REACH**2) & (height < each.y - each.radius + 0.3 + slope)
        is_under = is_near & (height >= jnp.where(is_near, height, 0).max((1, 2), keepdims=True) - 0.3)
        is_deadly = each.trait("ends") & (penalty > 0) & (each.y - each.radius < height + _HEADROOM)
        is_deadly &= ~each.trait("is_zone") | (height < 0.3)
        is_hard = (each.trait("tag_index") == TAGS.index("hot")) | (each.trait("inverse_mass") > 0)
        cost = jnp.where(covers, jnp.where(is_deadly, _DANGER, jnp.where(is_hard, _EFFORT, 1)), 1).max(0)
        return cls(*_spread(jnp.where(is_under, penalty, FAR).min(0), cost, height, slope), height - 1.2 * slope)

    def route_from(self, position: Array) -> tuple[Array, Array]:
        """Returns the length and the bearing of the route from a position, by the best of the four nearest cells.

        The length is infinite if all are walls.
        """
        corner = jnp.floor(position[::2] - 0.5).clip(0, _CELLS - 2)
        length, bearing, floor = (jax.lax.dynamic_slice(each, corner.astype(jnp.uint32), (2, 2)) for each in self)
        x, z = (corner - position[::2])[:, None] + _CENTRES[:2]
        lengths = jnp.minimum(length + jnp.hypot(x[:, None], z), FAR)
        lengths = jnp.where(floor < position[1] - AGENT_RADIUS + 2 * _STEP_UP, lengths, jnp.inf)
        return lengths.min(), bearing.ravel()[lengths.argmin()]


def _terrain(each: Parts, covers: Array, own_z: Array) -> tuple[Array, Array]:
    """Returns the ground's height and slope. What cannot be pushed is ground, unless there is room under it."""
    is_fixed, height = covers & each.trait("is_solid") & (each.trait("inverse_mass") == 0), jnp.float32(0)
    for _ in range(2):  # one thing may stand on another
        tops = jnp.where(is_fixed & (each.bottom_at(own_z) < height + _HEADROOM), each.top_at(own_z), 0)
        height = tops.max(0)
    is_ramp = (each.trait("tag_index") == TAGS.index("ramp")) & (tops == height) & is_fixed
    return height, (abs(each.top_slope) * is_ramp).max(0)


def _penalties(parts: Parts) -> Array:
    """Returns what a route to each part costs besides its length. Yellow food comes first, then the largest green."""
    is_food = parts.trait("worth") > 0
    is_green, is_yellow = is_food & parts.trait("ends"), is_food & ~parts.trait("ends")
    is_best = is_yellow | (~is_yellow.any() & (parts.radius >= (parts.radius * is_green).max()))
    return jnp.where(is_food, _WORSE_FOOD * ~is_best, FAR)


def _spread(length: Array, cost: Array, height: Array, slope: Array) -> tuple[Array, Array]:
    """Returns the length and the bearing of the route from each cell.

    It solves the eikonal equation, so that a slanting route is as long as it really is.
    """

    def neighbours(cells: Array, outside: float) -> list[Array]:
        padded = jnp.pad(cells, 1, constant_values=outside)
        return [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]

    steps = zip(neighbours(height, 0), neighbours(slope, 0), strict=True)
    walls = [FAR * (there - height > _STEP_UP + 1.5 * jnp.maximum(slope, tilt)) for there, tilt in steps]

    def sweep(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        west, east, south, north = map(jnp.add, neighbours(carry[0], FAR), walls)
        x, z = jnp.minimum(west, east), jnp.minimum(south, north)
        apart = jnp.minimum(abs(x - z), cost)
        shorter = jnp.minimum(carry[0], jnp.minimum(x, z) + (apart + jnp.sqrt(2 * cost**2 - apart**2)) / 2)
        return shorter, (carry[0] - shorter).max() > 0.1

    length = jax.lax.while_loop(lambda carry: carry[1], sweep, (length, jnp.bool_(True)))[0]
    west, east, south, north = map(jnp.add, neighbours(length, FAR), walls)
    x, z = (
        jnp.sign(low - high) * jnp.maximum(length - jnp.minimum(low, high), 0)
        for low, high in ((west, east), (south, north))
    )
    return length, jnp.arctan2(x, z)
