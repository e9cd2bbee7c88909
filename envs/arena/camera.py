"""The first-person camera.

It is level and every part is upright, so a column of the picture cuts a part in a quadrilateral, which is worked
out once. Each pixel then keeps the largest of some keys, whose high bits are nearness and whose low bits are colour.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from envs.arena.kinds import GLASS, OPAQUE, TINT
from envs.arena.parts import Array, Parts, crossing, passing, to_fence, turned

_HALF_VIEW = math.tan(math.radians(100 / 2))
_NEAR = 0.01
_FENCE_HEIGHT, _TILE = 6.0, 2.0
_SKY_HIGH, _SKY_LOW = (96, 122, 163), (140, 176, 212)
_FENCE, _FENCE_GAP = (166, 186, 203), (156, 174, 192)
FLOOR, _FLOOR_DARK = (131, 125, 98), (123, 116, 88)
_PARTS_AT_ONCE = 4
_COLOUR_BITS = 18


def photograph(parts: Parts, eye: Array, heading: Array, side: int) -> Array:
    """(side, side), with a colour in each number. `as_bytes` makes a picture of it."""
    offsets = ((np.arange(side, dtype="f") + 0.5) / side * 2 - 1) * _HALF_VIEW
    cos, sin = jnp.cos(heading), jnp.sin(heading)
    dx, dz = turned(offsets, 1.0, cos, sin)
    slopes = -offsets[:, None]

    right, ahead = turned(parts.x - eye[0], parts.z - eye[2], cos, -sin)
    edges = [turned(edge, -_HALF_VIEW, cos, sin) for edge in (-1.0, 1.0)]
    margin = jnp.where(right < 0, parts.reach(*edges[0]), parts.reach(*edges[1])) + parts.radius
    in_view = abs(right) - _HALF_VIEW * ahead < margin
    layers = jnp.where(in_view, parts.trait("layer"), -1)

    def nearest(layer: Array) -> Array:
        places = jnp.where(layers == layer, (layers == layer).cumsum() - 1, -1)

        def paint(batch: Array, keys: Array) -> Array:
            is_chosen = places == batch * _PARTS_AT_ONCE + jnp.arange(_PARTS_AT_ONCE)[:, None]
            spans = _spans(parts.pick(is_chosen.argmax(1)[:, None]), is_chosen.any(1)[:, None], eye, dx, dz, offsets)
            for index in range(_PARTS_AT_ONCE):
                keys = jnp.maximum(keys, _keys(slopes, *(each[index] for each in spans)))
            return keys

        return jax.lax.fori_loop(0, places.max() // _PARTS_AT_ONCE + 1, paint, jnp.zeros((side, side), jnp.uint32))

    opaque, glass, tint = jax.lax.map(nearest, jnp.array([OPAQUE, GLASS, TINT]))
    nearness, colour = _backdrop(eye, dx, dz, slopes)
    backdrop = _key(nearness, 0)
    colour = jnp.where(opaque > backdrop, _widened(opaque), colour)
    for veil in tint, glass:
        colour = jnp.where(veil > jnp.maximum(opaque, backdrop), mixed(colour, _widened(veil)), colour)
    return colour


def _spans(parts: Parts, is_there: Array, eye: Array, dx: Array, dz: Array, offsets: np.ndarray) -> tuple[Array, ...]:
    """For each part and column, the arguments of `_keys`."""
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
    is_hit = is_there & jnp.where(is_ball, (chord > 0) & (along > 0), is_hit)
    is_flat = is_ball | (parts.trait("layer") != OPAQUE)
    facing = jnp.where(line.by_x_face, parts.cos, parts.sin)
    return (
        jnp.where(is_hit, jnp.where(is_ball, (along * rise - spread) * scale, low), jnp.inf),
        jnp.where(is_ball, (along * rise + spread) * scale, high),
        1 / jnp.where(is_ball, jnp.maximum((along - chord) / stretch, _NEAR), near),
        jnp.where(is_ball, 1 / _NEAR, cap),
        jnp.where(is_ball, 0, cap_rate),
        _narrowed(parts.colour, jnp.where(is_flat, 1, 0.68 + 0.12 * facing**2)),
        _narrowed(parts.colour, jnp.where(is_flat, 1, jnp.where(top < 0, 0.92, 0.55))),
    )


def _keys(slopes: Any, low: Array, high: Array, side: Array, cap: Array, cap_rate: Array, *colours: Array) -> Array:
    """A part fills the slopes from `low` to `high`. A plane's nearness is constant, or linear in the slope."""
    cap = cap + cap_rate * slopes
    keys = _key(jnp.minimum(side, cap), jnp.where(side <= cap, *colours))
    return jnp.where((low <= slopes) & (slopes <= high), keys, 0)


def _backdrop(eye: Array, dx: Array, dz: Array, slopes: np.ndarray) -> tuple[Array, Array]:
    """The nearness and the colour of the floor, the fence and the sky."""
    along_x, along_z = to_fence(eye, dx, dz)
    reach = jnp.minimum(along_x, along_z)
    on_fence = jnp.where(along_x < along_z, eye[2] + reach * dz, eye[0] + reach * dx)
    fence = jnp.where(on_fence % 1.25 < 0.25, packed(_FENCE_GAP), packed(_FENCE))
    to_floor = eye[1] / np.maximum(-slopes, 1e-6)
    tiles = [((eye[axis] + to_floor * way) * (1 / _TILE)).astype(jnp.int32) for axis, way in ((0, dx), (2, dz))]
    floor = jnp.where((tiles[0] + tiles[1]) & 1, packed(_FLOOR_DARK), packed(FLOOR))
    height = np.clip(slopes / 0.6, 0, 1) ** 0.7
    sky = packed([low + (high - low) * height for low, high in zip(_SKY_LOW, _SKY_HIGH, strict=True)])
    is_sky = eye[1] + slopes * reach > _FENCE_HEIGHT
    nearness = jnp.where(is_sky, 1 / 256, jnp.maximum(1 / reach, -slopes / eye[1]))
    return nearness, jnp.where(to_floor < reach, floor, jnp.where(is_sky, sky, fence))


def _key(nearness: Array, colour: Any) -> Array:
    """Nearness is one over the depth. From 1/512 to 128, four bits of its exponent order it."""
    bits = jax.lax.bitcast_convert_type(nearness * (1 / 64), jnp.uint32)
    return (bits << 5) & np.uint32(2**32 - 2**_COLOUR_BITS) | colour


def packed(rgb: Any) -> Any:
    red, green, blue = (np.asarray(each).astype(np.uint32) for each in rgb)
    return red | green << 8 | blue << 16


def _narrowed(colour: Array, brightness: Array) -> Array:
    """Six bits for each channel."""
    red, green, blue = (((colour >> shift & 255) * brightness / 4).astype(jnp.uint32) for shift in (0, 8, 16))
    return red | green << 6 | blue << 12


def _widened(key: Array) -> Array:
    return (key & 0x3F) << 2 | (key & 0xFC0) << 4 | (key & 0x3F000) << 6 | 0x020202


def mixed(colour: Array, other: Array) -> Array:
    return ((colour & 0xFEFEFE) + (other & 0xFEFEFE)) >> 1


def as_bytes(colours: Array) -> Array:
    return jax.lax.bitcast_convert_type(colours, jnp.uint8)[..., :3]
