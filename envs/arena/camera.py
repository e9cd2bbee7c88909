"""The first-person camera.

It is level and every part is upright, so a column of the picture cuts a part in a quadrilateral, which is worked
out once. Each pixel then keeps the largest of some keys, whose high bits are nearness and whose low bits are colour.
"""

import functools
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.kinds import GLASS, OPAQUE, TINT, UNSEEN
from jaxcade.envs.arena.parts import Array, Parts, crossing, passing, to_fence, turned
from jaxcade.envs.functional.masked_map import copy_by_copy, when_needed

_NEAR = 0.01
_FENCE_HEIGHT, _TILE = 6.0, 2.0
_SKY_HIGH, _SKY_LOW = (100, 127, 168), (156, 192, 224)
_FENCE, _FENCE_GAP = (166, 186, 203), (156, 174, 192)
_FLOOR, _FLOOR_DARK = (131, 125, 98), (123, 116, 88)
_COLOUR = np.uint32(2**18 - 1)
"""This mask selects a key's bits for colour: six for each channel, with red lowest."""


def photograph(parts: Parts, eye: Array, heading: Array, light: Array, side: int, view_degrees: float = 100) -> Array:
    """Renders the view from `eye` as (side, side, 3) bytes. The `light` is from 0 to 1."""
    offsets = ((np.arange(side, dtype="f") + 0.5) / side * 2 - 1) * math.tan(math.radians(view_degrees / 2))
    dx, dz = turned(offsets, 1.0, jnp.cos(heading), jnp.sin(heading))
    spans = _spans(parts.pick(np.s_[:, None]), eye, dx, dz, offsets)
    layers = jnp.where((spans[0] < jnp.inf).any(1), parts.trait("layer"), UNSEEN)
    counts = (layers <= jnp.array([[OPAQUE], [GLASS], [TINT]])).sum(1)
    paint = copy_by_copy(functools.partial(_paint, -offsets[:, None]))
    return paint(spans, layers.argsort(), counts, _Horizon.seen(eye, dx, dz), jnp.asarray(light))


def _paint(
    slopes: np.ndarray, spans: tuple[Array, ...], order: Array, counts: Array, horizon: "_Horizon", light: Array
) -> Array:
    """Paints the picture. `order` has the parts in view, layer by layer, and `counts` says where each layer ends."""

    def add(place: Array, keys: Array) -> Array:
        part = order[place].astype(jnp.uint32)
        return jnp.maximum(keys, _keys(slopes, *(each[part] for each in spans)))

    scene = jax.lax.fori_loop(0, counts[0], add, horizon.keys(slopes))
    for start, end in (counts[1], counts[2]), (counts[0], counts[1]):

        def veiled(scene: Array, start: Array = start, end: Array = end) -> Array:
            veil = jax.lax.fori_loop(start, end, add, jnp.zeros_like(scene))
            return jnp.where(veil > scene, scene & ~_COLOUR | mixed(scene, veil), scene)

        scene = when_needed(start < end, veiled, scene)

    def dimmed(scene: Array) -> Array:
        return packed(*(4 * light * (scene >> shift & 63) for shift in (0, 6, 12)))

    if light.dtype != bool:
        scene = when_needed((light > 0) & (light < 1), dimmed, scene)
    return as_bytes(scene * (light > 0))


def _spans(parts: Parts, eye: Array, dx: Array, dz: Array, offsets: np.ndarray) -> tuple[Array, ...]:
    """Returns the arguments of `_keys` for each part and column. `offsets` are the columns', one unit ahead."""
    line = crossing(parts, eye, dx, dz)
    near, far = jnp.maximum(line.enters, _NEAR), jnp.maximum(line.leaves, _NEAR)
    # Over the line, the bottom and the top are `height + rate * t` above the eye.
    bottom, bottom_rate = parts.bottom_at(line.own_z) - eye[1], parts.bottom_slope * line.own_dz
    top, top_rate = parts.top_at(line.own_z) - eye[1], parts.top_slope * line.own_dz
    low = bottom_rate + bottom / jnp.where(bottom > 0, far, near)
    high = top_rate + top / jnp.where(top < 0, far, near)
    has_cap = (top < 0) | (bottom > 0)
    cap_rate = has_cap / jnp.where(top < 0, jnp.minimum(top, -1e-4), jnp.maximum(bottom, 1e-4))
    cap = jnp.where(has_cap, -jnp.where(top < 0, top_rate, bottom_rate) * cap_rate, 1 / _NEAR)
    is_hit = (near < far) & (has_cap | (line.enters > _NEAR))

    stretch = np.hypot(offsets, 1)
    along, aside = passing(parts, eye, dx / stretch, dz / stretch)
    rise, chord = parts.y - eye[1], jnp.sqrt(jnp.maximum(parts.radius**2 - aside**2, 0))
    spread = chord * jnp.sqrt(jnp.maximum(along**2 + rise**2 - chord**2, 0))
    scale = stretch / jnp.maximum(along**2 - chord**2, 1e-4)

    is_ball = parts.radius > 0
    is_hit = jnp.where(is_ball, (chord > 0) & (along > 0), is_hit)
    is_flat = is_ball | (parts.trait("layer") != OPAQUE)
    facing = jnp.where(line.by_x_face, parts.cos, parts.sin)
    return (
        jnp.where(is_hit, jnp.where(is_ball, (along * rise - spread) * scale, low), jnp.inf),
        jnp.where(is_ball, (along * rise + spread) * scale, high),
        1 / jnp.where(is_ball, jnp.maximum((along - chord) / stretch, _NEAR), near),
        jnp.where(is_ball, 1 / _NEAR, cap),
        jnp.where(is_ball, 0, cap_rate),
        shaded(parts.colour, jnp.where(is_flat, 1, 0.68 + 0.12 * facing**2)),
        shaded(parts.colour, jnp.where(is_flat, 1, jnp.where(top < 0, 0.92, 0.55))),
    )


def _keys(slopes: Any, low: Array, high: Array, side: Array, cap: Array, cap_rate: Array, *colours: Array) -> Array:
    """Returns the key of each pixel for one part, which fills the slopes from `low` to `high`.

    A plane's nearness is constant, or linear in the slope.
    """
    cap = cap + cap_rate * slopes
    keys = _key(jnp.minimum(side, cap), jnp.where(side <= cap, *colours))
    return jnp.where((low <= slopes) & (slopes <= high), keys, 0)


class _Horizon(NamedTuple):
    """The horizon is the floor, the fence and the sky.

    `reach` and `fence` are the depth and the colour of each column's fence.
    """

    eye: Array
    dx: Array
    dz: Array
    reach: Array
    fence: Array

    @classmethod
    def seen(cls, eye: Array, dx: Array, dz: Array) -> Self:
        along_x, along_z = to_fence(eye, dx, dz)
        reach = jnp.minimum(along_x, along_z)
        on_fence = jnp.where(along_x < along_z, eye[2] + reach * dz, eye[0] + reach * dx)
        return cls(eye, dx, dz, reach, jnp.where(on_fence % 1.25 < 0.25, packed(*_FENCE_GAP), packed(*_FENCE)))

    def keys(self, slopes: np.ndarray) -> Array:
        x, y, z = self.eye
        to_floor = y * (1 / np.maximum(-slopes, 1e-3))
        tiles = [((at + to_floor * way) * (1 / _TILE)).astype(jnp.int32) for at, way in ((x, self.dx), (z, self.dz))]
        floor = _key(-slopes * (1 / y), jnp.where((tiles[0] + tiles[1]) & 1, packed(*_FLOOR_DARK), packed(*_FLOOR)))
        height = np.clip((slopes - 0.2) / 0.7, 0, 1) ** 0.5
        sky = packed(*(low + (high - low) * height for low, high in zip(_SKY_LOW, _SKY_HIGH, strict=True)))
        is_sky = y + slopes * self.reach > _FENCE_HEIGHT
        return jnp.where(to_floor < self.reach, floor, jnp.where(is_sky, sky, _key(1 / self.reach, self.fence)))


def _key(nearness: Array, colour: Any) -> Array:
    """Packs a nearness, which is one over the depth, and a colour into one key.

    From 1/512 to 128, four bits of its exponent are enough to order the nearness.
    """
    return (jax.lax.bitcast_convert_type(nearness * (1 / 64), jnp.uint32) << 5) & ~_COLOUR | colour


def packed(*rgb: Any) -> Any:
    red, green, blue = ((np.float32(0.25) * each).astype(np.uint32) for each in rgb)
    return red | green << 6 | blue << 12


def shaded(colour: Array, brightness: Any) -> Array:
    """Returns a part's colour at some brightness, packed as a key's bits for colour."""
    return packed(*((colour >> shift & 255) * brightness for shift in (0, 8, 16)))


def mixed(key: Array, other: Array) -> Array:
    return ((key & 0o767676) + (other & 0o767676)) >> 1


def as_bytes(keys: Array) -> Array:
    spread = (keys & 0o77) << 2 | (keys & 0o7700) << 4 | (keys & 0o770000) << 6
    return jax.lax.bitcast_convert_type(jnp.where(keys > 0, spread | 0x020202, 0), jnp.uint8)[..., :3]
