"""The arena from above, for people. +x is to the right and +z is up."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.camera import as_bytes, mixed, packed, shaded
from jaxcade.envs.arena.kinds import GLASS, OPAQUE, TINT
from jaxcade.envs.arena.parts import SIDE, Array, Parts, turned

_AGENT, _GROUND = (255, 255, 255), (62, 58, 44)


def from_above(parts: Parts, agent: Array, heading: Array, side: int) -> Array:
    x = (np.arange(side, dtype="f") + 0.5) * SIDE / side
    z = x[::-1, None]

    def draw(view: tuple[Array, Array, Array], part: Parts) -> tuple[tuple[Array, Array, Array], None]:
        height, colour, veil = view
        own_x, own_z = part.to_own(x - part.x, z - part.z)
        past_x, past_z = jnp.maximum(abs(own_x) - part.half_x, 0), jnp.maximum(abs(own_z) - part.half_z, 0)
        covers = jnp.hypot(past_x, past_z) <= part.radius + SIDE / side / 2
        top, layer = part.top_at(own_z) + part.radius, part.trait("layer")
        # Goals show through a roof, and a slope is darker where it is low.
        top += 100 * (part.radius > 0)
        own = shaded(part.colour, 0.85 + 0.15 * jnp.tanh(part.top_slope * own_z) + 0.15 * (part.radius > 0))
        wins = covers & (layer == OPAQUE) & (top > height)
        veils = covers & ((layer == GLASS) | (layer == TINT))
        return (jnp.where(wins, top, height), jnp.where(wins, own, colour), jnp.where(veils, own, veil)), None

    blank = jnp.zeros((side, side)), jnp.full((side, side), packed(*_GROUND)), jnp.zeros((side, side), jnp.uint32)
    height, colour, veil = jax.lax.scan(draw, blank, parts)[0]
    colour = jnp.where((veil > 0) & (height < 100), mixed(colour, veil), colour)
    right, ahead = turned(x - agent[0], z - agent[2], jnp.cos(heading), -jnp.sin(heading))
    is_agent = (jnp.hypot(right, ahead) < 0.55) | ((ahead > 0) & (abs(right) < 0.4 - ahead / 4))
    return as_bytes(jnp.where(is_agent, packed(*_AGENT), colour))
