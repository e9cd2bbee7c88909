"""Ray observations: balls of the agent's size, cast level from its centre."""

import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.kinds import TAGS
from jaxcade.envs.arena.parts import Array, Parts, between, crossing, passing, to_fence
from jaxcade.envs.arena.physics import AGENT_RADIUS

LENGTH = 200.0
WIDTH = len(TAGS) + 2
"""Each ray gives this many numbers: a one-hot over the tags, a flag for a miss, and the distance over `LENGTH`."""
_CLEARANCE = 0.05
"""This margin keeps a ray off what the agent stands on."""


def angles(per_side: int, degrees: float) -> np.ndarray:
    """Returns the rays' angles in radians to the right: the centre, then pairs of right and left, outwards."""
    outwards = np.arange(1, per_side + 1) * degrees / per_side
    return np.radians([0, *np.stack([outwards, -outwards], 1).ravel()]).astype("f")


def cast(parts: Parts, origin: Array, headings: Array) -> Array:
    """Casts a ray in each heading, and returns a (rays, WIDTH) array of what they hit.

    The fence is of any height to a ray, so none misses.
    """
    dx, dz = jnp.sin(headings)[:, None], jnp.cos(headings)[:, None]
    line = crossing(parts, origin, dx, dz, AGENT_RADIUS)
    enters, leaves, reach = line.enters, line.leaves, AGENT_RADIUS - _CLEARANCE
    for height, slope, up in (parts.top_at, parts.top_slope, 1), (parts.bottom_at, parts.bottom_slope, -1):
        # While the line is past this face by less than `reach`: a slab with its other side out of the arena.
        past = up * (origin[1] - height(line.own_z)) - reach * jnp.hypot(1, slope)
        start, end = between(past + LENGTH, -up * slope * line.own_dz, LENGTH)
        enters, leaves = jnp.maximum(enters, start), jnp.minimum(leaves, end)

    along, aside = passing(parts, origin, dx, dz)
    chord = (parts.radius + AGENT_RADIUS) ** 2 - aside**2 - (parts.y - origin[1]) ** 2
    is_ball, tags = parts.radius > 0, parts.trait("tag_index")
    distance = jnp.where(is_ball, along - jnp.sqrt(jnp.maximum(chord, 0)), enters)
    is_hit = jnp.where(is_ball, chord > 0, enters < leaves) & (distance > -_CLEARANCE) & (tags >= 0)
    is_hit &= is_ball | (leaves > _CLEARANCE)
    distance = jnp.where(is_hit, jnp.maximum(distance, 0), jnp.inf)

    nearest = jnp.minimum(distance.min(1, keepdims=True), jnp.minimum(*to_fence(origin, dx, dz, AGENT_RADIUS)))
    tag = jnp.where(distance == nearest, tags, 0).max(1, keepdims=True)
    return jnp.where(jnp.arange(WIDTH) == WIDTH - 1, nearest / LENGTH, jnp.arange(WIDTH) == tag)
