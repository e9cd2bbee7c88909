"""Draws what a layout leaves to chance, and places its objects one after another."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.chances import chances
from jaxcade.envs.arena.kinds import AGENT, NOTHING, trait
from jaxcade.envs.arena.layout import Layout
from jaxcade.envs.arena.parts import SIDE, Array, Parts, overlap, turned

DRAWS = 20
_AGENT_ROUNDS = 5
_SHRINK = 0.999
"""Objects are shrunk by this factor, so that neighbours may touch."""
_ZONE_HEIGHT = -0.15
_SLACK = 0.25
"""An object at a given place may overlap another by this much, as our shapes are only near the real ones."""


class _Pose(NamedTuple):
    position: Array
    radians: Array
    size: Array
    colour: Array


def spawn(layout: Layout, key: Array) -> tuple[Parts, Array]:
    """Places a layout's objects, and returns the parts and the heading of each one's object.

    An object that finds no free place is left out.
    """
    agent = layout.count - 1
    kinds = jnp.where(layout.owner < 0, NOTHING, layout.kind[layout.owner])

    def is_fixed(index: Any) -> Array:
        return (layout.position[index, 0] >= 0) & (layout.position[index, 2] >= 0)

    def place(carry: tuple[Array, Parts, Array]) -> tuple[Array, Parts, Array]:
        turn, placed, headings = carry
        # The agent goes first, to keep a given place clear of chance, and last, to find a free one.
        index = jnp.where(turn < 0, agent, jnp.minimum(turn, agent))
        kind, is_own = layout.kind[index], layout.owner == index
        draws = chances(key, turn + 2, DRAWS * 9).reshape(DRAWS, 9)
        poses = jax.vmap(_pose, (None, None, None, 0))(layout, index, _bounds(layout.piece, is_own), draws)
        boxes = jax.vmap(_parts, (None, None, None, 0))(kind, index, _bounds(layout.piece, is_own), poses)

        is_other_zone = placed.trait("is_zone") | trait("is_zone", kind)
        meets_agent = (placed.kind == AGENT) & ~is_fixed(index)
        is_obstacle = (placed.kind > AGENT) & ((kind == AGENT) | ~is_other_zone)
        if layout.script:
            is_extra = layout.script.cues["is_extra"]
            is_obstacle &= ~is_extra & ~(is_fixed(index) & (is_extra & is_own).any())
        hit = overlap(boxes, placed)
        depth = jnp.minimum(hit.across, jnp.minimum(hit.sunk, hit.risen))
        is_free = ~((depth > _SLACK * is_fixed(index)) & (is_obstacle | meets_agent) & ~is_own).any(1)
        is_free &= is_fixed(index) | (jnp.maximum(boxes.reach(1, 0), boxes.reach(0, 1)) <= SIDE / 2)

        pose = jax.tree.map(lambda each: each[is_free.argmax()], poses)
        stays = is_own & jnp.where(turn < 0, is_fixed(index), is_free.any() | (kind == AGENT))
        new = _parts(kinds, layout.owner, layout.piece.T, pose)
        placed = jax.tree.map(lambda a, b: jnp.where(stays, a, b), new, placed)
        is_done = (turn >= agent) & (is_free.any() | is_fixed(index))
        return jnp.where(is_done, last_turn, turn) + 1, placed, jnp.where(stays, pose.radians, headings)

    last_turn = agent + _AGENT_ROUNDS - 1
    zeros = jnp.zeros(len(kinds))
    nothing = Parts(*[zeros] * len(Parts._fields))._replace(kind=0 * kinds, owner=0 * kinds - 1, colour=0 * kinds)
    return jax.lax.while_loop(lambda carry: carry[0] <= last_turn, place, (jnp.int32(-1), nothing, zeros))[1:]


def _bounds(pieces: Array, is_own: Array) -> Array:
    """Returns one piece that encloses all of an object's pieces."""
    low, high = pieces.min(0, where=is_own[:, None], initial=9), pieces.max(0, where=is_own[:, None], initial=-9)
    bottom, top = low[4:6].min(), high[6:].max()
    return jnp.stack([low[0], high[1], low[2], high[3], bottom, bottom, top, top])


def _pose(layout: Layout, index: Array, bounds: Array, chance: Array) -> _Pose:
    def or_drawn(asked: Array, low: Any, high: Any, chance: Array) -> Array:
        return jnp.where(asked < 0, low + (high - low) * chance, asked)

    kind, asked = layout.kind[index], layout.position[index]
    smallest, largest = trait("smallest", kind), trait("largest", kind)
    size = or_drawn(layout.size[index], smallest, largest, chance[:3]).clip(smallest, largest)
    size = jnp.where(trait("is_ball", kind), size[0], size * _SHRINK)
    radians = jnp.radians(or_drawn(layout.rotation[index], 0, 360, chance[3]))
    colour = or_drawn(layout.colour[index], 0, 255, chance[4:7]).clip(0, 255).astype(jnp.int32)
    pose = _Pose(jnp.zeros(3), radians, size, colour[0] | colour[1] << 8 | colour[2] << 16)

    box = _parts(kind, index, bounds, pose)
    x, z = (
        or_drawn(given, reach - offset, SIDE - reach - offset, chance)
        for given, reach, offset, chance in (
            (asked[0], box.reach(1, 0), box.x, chance[7]),
            (asked[2], box.reach(0, 1), box.z, chance[8]),
        )
    )
    y = jnp.where(trait("is_zone", kind) & (bounds[4] < 0), _ZONE_HEIGHT, jnp.maximum(asked[1], 0))
    return pose._replace(position=jnp.stack([x, y, z]))


def _parts(kind: Array, owner: Array, piece: Array, pose: _Pose) -> Parts:
    swaps, (width, height, length) = trait("swaps_size", kind), pose.size
    width, length = jnp.where(swaps, length, width), jnp.where(swaps, width, length)
    left, right, back, front = piece[0] * width, piece[1] * width, piece[2] * length, piece[3] * length
    bottom, top, depth = piece[4:6] * height, piece[6:] * height, jnp.maximum(front - back, 1e-6)
    is_ball = trait("is_ball", kind)
    radians = jnp.where(is_ball, 0, pose.radians + jnp.radians(trait("turn", kind)))
    cos, sin = jnp.cos(radians), jnp.sin(radians)
    x, z = turned((left + right) / 2, (back + front) / 2, cos, sin)
    return Parts(
        kind=kind,
        owner=owner,
        x=pose.position[0] + x,
        y=pose.position[1] + bottom.mean(0),
        z=pose.position[2] + z,
        cos=cos,
        sin=sin,
        half_x=(right - left) / 2,
        half_z=(front - back) / 2,
        height=(top - bottom).mean(0),
        bottom_slope=(bottom[1] - bottom[0]) / depth,
        top_slope=(top[1] - top[0]) / depth,
        radius=is_ball * width / 2,
        colour=jnp.broadcast_to(pose.colour, kind.shape),
    )
