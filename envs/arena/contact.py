"""Moves one ball for a tick, and keeps it out of the floor, the fence and the parts."""

from typing import Any, NamedTuple

import jax.numpy as jnp

from jaxcade.envs.arena.parts import SIDE, Array, Parts, surface

TICK = 0.02
GRAVITY = 9.81
TOUCH = 0.02
"""Things this near are in contact."""
_THINNEST_WALL = 0.1
_LEAST_GROUND = 0.1
"""A surface is ground if its normal points up by this much."""
_INERTIA = 2 / 5
"""This is a solid ball's moment of inertia, in units of its mass times the square of its radius."""
_ANGULAR_DRAG, _FASTEST_SPIN = 0.05, 7.0
"""These are Unity's defaults for angular drag and for the fastest spin, in radians a second.

Friction brakes a ball that would have to spin faster.
"""


class Ball(NamedTuple):
    position: Array
    velocity: Array
    is_grounded: Array
    squeeze: Array
    """The squeeze is how deep the ball still is in something after the last tick."""


class Contact(NamedTuple):
    ball: Ball
    kicks: Array
    """The kicks, of shape (3, parts), are the change in the ball's velocity that each part caused."""
    jolt: Array
    """The jolt is the size of the whole horizontal change in the ball's velocity."""


class Rebound(NamedTuple):
    """A rebound holds the shares of its speed that a ball keeps as it leaves a surface met faster than `slowest`."""

    wall: Any = 0.0
    ground: Any = 0.0
    wedge: Any = 0.0
    """The ball keeps this share of its speed where two surfaces leave it no room."""
    slowest: float = 2.0


_DEAD = Rebound()


def rolled(
    ball: Ball, radius: Any, parts: Parts, part_velocity: Array, firmness: Array, rebound: Rebound = _DEAD
) -> Contact:
    """Moves a ball for one tick, and resolves its collisions with the floor, the fence and the parts.

    A part's `firmness` is the share of an impact that the ball takes: 1 for a wall, and 0 for what is not there.
    """
    # No faster than leaves its centre on the near side of the thinnest wall.
    fastest = (radius + 0.4 * _THINNEST_WALL) / TICK
    velocity = ball.velocity * fastest / jnp.maximum(jnp.linalg.norm(ball.velocity), fastest)
    position = ball.position + velocity * TICK

    distance, normal = surface(parts, position)
    depth = jnp.where(firmness > 0, radius - distance, -1.0)
    closing = sum(normal[axis] * (part_velocity[axis] - velocity[axis]) for axis in range(3))
    normals = jnp.stack(normal)
    is_ground = normal[1] > _LEAST_GROUND
    kept = jnp.where(is_ground, rebound.ground, rebound.wall) * (closing > rebound.slowest)
    share = jnp.where(is_ground & (parts.radius == 0), 1, firmness)  # a block does not give way downwards
    kicks = normals * (depth > 0) * jnp.maximum(closing, 0) * (share * (1 + kept))
    push, kick = jnp.split(combined(jnp.concatenate([normals * jnp.maximum(depth, 0), kicks])), 2)

    low, high = jnp.full(3, radius), jnp.array([SIDE, jnp.inf, SIDE]) - radius
    inside = (position + push).clip(low, high)
    is_fenced = (inside - (position + push)) * (velocity + kick) < 0
    kept = jnp.array([rebound.wall, rebound.ground, rebound.wall]) * (abs(velocity + kick) > rebound.slowest)
    kick -= is_fenced * (velocity + kick) * (1 + kept)

    # Between two surfaces no push frees it, so it goes no further in.
    squeeze = (depth - sum(normal[axis] * (inside - position)[axis] for axis in range(3))).max()
    is_stuck = squeeze > jnp.maximum(ball.squeeze, TOUCH)
    moved = Ball(
        position=jnp.where(is_stuck, ball.position, inside),
        velocity=jnp.where(is_stuck, -rebound.wedge * velocity, velocity + kick),
        is_grounded=(inside[1] < radius + TOUCH) | (is_ground & (depth > -TOUCH)).any(),
        squeeze=jnp.where(is_stuck, ball.squeeze, squeeze),
    )
    return Contact(moved, kicks, jnp.hypot(kick[0], kick[2]))


def gripped(before: Array, contact: Contact, spin: Array, radius: Array, friction: Array) -> tuple[Array, Array]:
    """Returns a ball's velocity and spin after the friction of a contact, which it met with the velocity `before`."""
    velocity = contact.ball.velocity
    force = jnp.linalg.norm(velocity - before)
    normal = (velocity - before) / jnp.maximum(force, 1e-9)
    # In a groove, the two sides push harder than their sum, and the ball rolls on a smaller circle.
    pressure = jnp.maximum(jnp.linalg.norm(contact.kicks, axis=0).max(), force)
    circle = (force + 1e-9) / (pressure + 1e-9)
    slip = velocity - normal * (velocity @ normal) + circle * radius * jnp.cross(normal, spin)
    grip = -_at_most(slip * _INERTIA / (_INERTIA + circle**2), friction * force)
    spin += circle * jnp.cross(grip, normal) / (_INERTIA * radius)
    return velocity + grip, _at_most(spin * (1 - _ANGULAR_DRAG * TICK), _FASTEST_SPIN)


def _at_most(vector: Array, length: Any) -> Array:
    return vector * jnp.minimum(length / jnp.maximum(jnp.linalg.norm(vector), 1e-9), 1)


def combined(corrections: Array, axis: int = -1) -> Array:
    """Combines corrections by taking the largest in each direction. A sum would count two flush walls twice."""
    return corrections.max(axis, initial=0) + corrections.min(axis, initial=0)


def slowed(velocity: Array, loss: Any) -> Array:
    """Returns a velocity whose horizontal speed friction has reduced by `loss`."""
    share = 1 - jnp.minimum(loss / jnp.maximum(jnp.hypot(velocity[0], velocity[2]), 1e-9), 1)
    return jnp.stack([velocity[0] * share, velocity[1], velocity[2] * share])


def falling(velocity: Array) -> Array:
    return jnp.stack([velocity[0], velocity[1] - GRAVITY * TICK, velocity[2]])
