"""How solids turn and tip. Friction soon stops any spin, so neither keeps one."""

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.contact import GRAVITY, TICK, TOUCH
from jaxcade.envs.arena.parts import Array, Parts, surface, turned

_STEEPEST = 1.0
_USUAL_FALL = 0.2
"""A solid tips at the mean speed of a fall by this many radians."""
_PUSHING_DISTANCE = 0.6


def swivelled(parts: Parts, is_it: Array, velocity: Array, agent: Array) -> Parts:
    """Turns an object that the agent pushes beside its centre, as it slides with that `velocity`."""
    areas = parts.half_x * parts.half_z * is_it
    x, z = (each @ areas / areas.sum() for each in (parts.x, parts.z))
    spread = ((parts.half_x**2 + parts.half_z**2) / 3 + (parts.x - x) ** 2 + (parts.z - z) ** 2) @ areas / areas.sum()
    distances, normals = surface(parts, agent)
    nearest = jnp.where(is_it, distances, jnp.inf).argmin()
    push_x, _, push_z = (-each[nearest] * (distances[nearest] < _PUSHING_DISTANCE) for each in normals)
    lever = (agent[2] - z) * push_x - (agent[0] - x) * push_z
    radians = lever / (spread + lever**2) * jnp.maximum(velocity[0] * push_x + velocity[2] * push_z, 0) * TICK
    cos, sin = jnp.cos(radians), jnp.sin(radians)
    (new_x, new_z), (new_sin, new_cos) = (
        turned(parts.x - x, parts.z - z, cos, sin),
        turned(parts.sin, parts.cos, cos, sin),
    )
    return _where(is_it & (radians != 0), parts._replace(x=x + new_x, z=z + new_z, cos=new_cos, sin=new_sin), parts)


def tipped(parts: Parts, is_it: Array, is_below: Array) -> Parts:
    """Leans a box whose centre is not between its supports over the nearest one, until it meets another.

    A part can slope only along its own z, so one that is to lean the other way first swaps its axes.
    """
    box = parts.pick(is_it.argmax())
    swapped = box._replace(cos=-box.sin, sin=box.cos, half_x=box.half_z, half_z=box.half_x)
    along, across = (_leaned(each, parts, is_below) for each in (box, swapped))
    leans_across = (box.bottom_slope == 0) & (along.bottom_slope == 0) & (across.bottom_slope != 0)
    may_tip = box.trait("tips") & ~(is_below & (parts.top_slope != 0)).any()
    return _where(is_it & may_tip, _where(leans_across, across, along), parts)


def _leaned(box: Parts, parts: Parts, is_below: Array) -> Parts:
    middle, reach = box.to_own(parts.x - box.x, parts.z - box.z)[1], parts.reach(box.sin, box.cos)
    ends = jnp.stack([-box.half_z, box.half_z])
    places = jnp.concatenate([middle - reach, middle + reach, ends]).clip(*ends)
    tops = jnp.concatenate([jnp.tile(jnp.where(is_below, parts.y + parts.height, -jnp.inf), 2), jnp.zeros(2)])
    gaps = box.bottom_at(places) - tops
    touches = gaps < TOUCH
    pivot = jnp.clip(0, places.min(where=touches, initial=99), places.max(where=touches, initial=-99)) * touches.any()
    arms = (pivot - places) * jnp.sign(pivot)
    room = (jnp.maximum(gaps, 0) / arms).min(where=arms > 1e-3, initial=jnp.inf)
    pull = GRAVITY * abs(pivot) / (box.half_z**2 / 3 + box.height**2 / 3 + pivot**2)
    change = jnp.sign(pivot) * jnp.minimum(room, jnp.sqrt(pull * _USUAL_FALL / 2) * TICK)
    slope = (box.bottom_slope + change).clip(-_STEEPEST, _STEEPEST)
    return box._replace(y=box.y - (slope - box.bottom_slope) * pivot, bottom_slope=slope, top_slope=slope)


def _where(condition: Array, some: Parts, others: Parts) -> Parts:
    return jax.tree.map(lambda new, old: jnp.where(condition, new, old), some, others)
