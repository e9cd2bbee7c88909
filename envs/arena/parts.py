"""The one shape that everything is made of, and its geometry.

A part is an upright prism that may be turned about y, and whose top and bottom may slope along its own z.
A ball is a prism of no size, with a radius.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.kinds import trait

SIDE = 40.0
Array = jax.Array


class Parts(NamedTuple):
    """This holds an arena's parts, with an entry for each part in each field."""

    kind: Array
    owner: Array
    x: Array
    y: Array
    z: Array
    cos: Array
    sin: Array
    half_x: Array
    half_z: Array
    height: Array
    """The height is that of the top above the bottom, which is at `y`. Both are measured at the centre."""
    bottom_slope: Array
    top_slope: Array
    radius: Array
    colour: Array
    """The colour holds red, green and blue in one number, with red in the lowest byte."""

    def trait(self, name: str) -> Array:
        return trait(name, self.kind)

    def pick(self, index: Any) -> "Parts":
        return Parts(*(field[index] for field in self))

    def to_own(self, x: Any, z: Any) -> tuple[Array, Array]:
        """Returns a direction in the part's own axes."""
        return turned(x, z, self.cos, -self.sin)

    def bottom_at(self, own_z: Any) -> Array:
        return self.y + self.bottom_slope * own_z

    def top_at(self, own_z: Any) -> Array:
        return self.y + self.height + self.top_slope * own_z

    def reach(self, x: Any, z: Any) -> Array:
        """Returns half the width of the part's footprint along a direction."""
        own_x, own_z = self.to_own(x, z)
        return self.half_x * abs(own_x) + self.half_z * abs(own_z) + self.radius


def turned(x: Any, z: Any, cos: Any, sin: Any) -> tuple[Array, Array]:
    """Rotates a vector clockwise as seen from above, which takes +z towards +x."""
    return x * cos + z * sin, z * cos - x * sin


def surface(parts: Parts, point: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    """Returns the distance from each part to a point, negative inside, and the direction in which it grows."""
    (x, z), y = parts.to_own(point[0] - parts.x, point[2] - parts.z), point[1]
    above, below = y - parts.top_at(z), parts.bottom_at(z) - y
    up = jnp.where(above > below, 1.0, -1.0)
    slope = jnp.where(above > below, parts.top_slope, parts.bottom_slope)
    tilt = jax.lax.rsqrt(1 + slope**2)
    past_x, past_y, past_z = abs(x) - parts.half_x, jnp.maximum(above, below) * tilt, abs(z) - parts.half_z

    nearest_z = jnp.clip(z + up * slope * tilt * jnp.maximum(past_y, 0), -parts.half_z, parts.half_z)
    nearest_y = jnp.clip(y, parts.bottom_at(nearest_z), parts.top_at(nearest_z))
    away = jnp.sign(x) * jnp.maximum(past_x, 0), y - nearest_y, z - nearest_z
    distance = jnp.sqrt(sum(each**2 for each in away))

    past = jnp.maximum(jnp.maximum(past_x, past_z), past_y)
    by_y, by_x = past == past_y, (past == past_x) & (past != past_y)
    out = by_x * jnp.sign(x), by_y * up * tilt, jnp.where(by_y, -up * slope * tilt, ~by_x * jnp.sign(z))
    is_inside = distance < 1e-5
    own = [jnp.where(is_inside, a, b / jnp.maximum(distance, 1e-5)) for a, b in zip(out, away, strict=True)]
    normal_x, normal_z = turned(own[0], own[2], parts.cos, parts.sin)
    return jnp.where(is_inside, past, distance) - parts.radius, (normal_x, own[1], normal_z)


class Overlap(NamedTuple):
    """An overlap compares one part with another. They intersect where `across`, `sunk` and `risen` are all positive."""

    across: Array
    """The part must move this far, in the direction (`x`, `z`), to separate the footprints."""
    x: Array
    z: Array
    sunk: Array
    """This is the height from the part's bottom up to the other's top."""
    risen: Array
    """This is the height from the other's bottom up to the part's top."""


def overlap(some: Parts, others: Parts) -> Overlap:
    """Returns the overlap of each of `some`, in rows, with each of `others`, by separating axes.

    Balls count as their boxes.
    """
    a, b = Parts(*(field[:, None] for field in some)), others
    apart_x, apart_z = a.x - b.x, a.z - b.z
    least: Any = (jnp.inf, 0.0, 0.0)
    for x, z in (a.cos, -a.sin), (a.sin, a.cos), (b.cos, -b.sin), (b.sin, b.cos):
        apart = apart_x * x + apart_z * z
        depth, away = a.reach(x, z) + b.reach(x, z) - abs(apart), jnp.where(apart < 0, -1.0, 1.0)
        this = depth, x * away, z * away
        least = [jnp.where(depth < least[0], new, old) for new, old in zip(this, least, strict=True)]
    (a_bottom, a_top), (b_bottom, b_top) = _heights_near(a, b), _heights_near(b, a)
    return Overlap(least[0], least[1], least[2], b_top - a_bottom, a_top - b_bottom)


def _heights_near(part: Parts, other: Parts) -> tuple[Array, Array]:
    """Returns a part's lowest and highest point over the stretch of its z that the other covers."""
    middle, reach = part.to_own(other.x - part.x, other.z - part.z)[1], other.reach(part.sin, part.cos)
    ends = [jnp.clip(middle + side * reach, -part.half_z, part.half_z) for side in (-1, 1)]
    return jnp.minimum(*map(part.bottom_at, ends)) - part.radius, jnp.maximum(*map(part.top_at, ends)) + part.radius


class Crossing(NamedTuple):
    """A crossing says where a level line, `origin + t * direction`, is over a part.

    The line misses where `enters` is above `leaves`.
    """

    enters: Array
    leaves: Array
    by_x_face: Array
    own_z: Array
    """The line in the part's z is `own_z + t * own_dz`."""
    own_dz: Array


def crossing(parts: Parts, origin: Array, dx: Any, dz: Any, margin: float = 0.0) -> Crossing:
    x, z = parts.to_own(origin[0] - parts.x, origin[2] - parts.z)
    own_dx, own_dz = parts.to_own(dx, dz)
    (in_x, out_x), (in_z, out_z) = between(x, own_dx, parts.half_x + margin), between(z, own_dz, parts.half_z + margin)
    return Crossing(jnp.maximum(in_x, in_z), jnp.minimum(out_x, out_z), in_x > in_z, z, own_dz)


def between(start: Any, rate: Any, half: Any) -> tuple[Array, Array]:
    """Returns the first and the last `t` at which `start + t * rate` is within `half` of 0."""
    inverse = 1 / jnp.where(abs(rate) < 1e-9, 1e-9, rate)
    return -start * inverse - half * abs(inverse), -start * inverse + half * abs(inverse)


def to_fence(origin: Array, dx: Any, dz: Any, margin: float = 0.0) -> tuple[Array, Array]:
    """Returns the `t` at which a line reaches the fence along x, and the one along z."""
    half = SIDE / 2 - margin
    return between(origin[0] - SIDE / 2, dx, half)[1], between(origin[2] - SIDE / 2, dz, half)[1]


def passing(parts: Parts, origin: Array, dx: Any, dz: Any) -> tuple[Array, Array]:
    """Returns how far along a level line each part's centre is, and how far to its side.

    The line's direction must be a unit vector.
    """
    x, z = parts.x - origin[0], parts.z - origin[2]
    return x * dx + z * dz, x * dz - z * dx
