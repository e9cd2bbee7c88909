"""One tick of the agent, and of the goals and solids that are moving."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from envs.arena.contact import GRAVITY, TICK, Ball, combined, falling, rolled, slowed
from envs.arena.parts import SIDE, Array, Parts, overlap

AGENT_RADIUS = 0.5
TOP_SPEED = 26.7
_AGENT_MASS = 100.0
_THRUST, _DRAG, _BRAKE, _TURN_DEGREES = 1.0, 0.968, 0.9, 2.0
"""For each tick."""
_AGENT_FRICTION, _BLOCK_FRICTION, _ROLLING_FRICTION = 0.6, 0.25, 0.01
_STEP_UP = 0.1
"""A solid slides onto what is this little higher."""
_STILL = 1e-5


class Scenery(NamedTuple):
    parts: Parts
    velocity: Array
    """(3, parts)"""
    squeeze: Array
    goals_move: Array
    """For each part."""
    solids_move: Array


def driven(agent: Ball, heading: Array, scenery: Scenery, move: Any, turn: Any) -> tuple[Ball, Array, Scenery]:
    """`move` is 0, 1 for forward or 2 for back, and `turn` 0, 1 for right or 2 for left."""
    thrust = _THRUST * _signed(move) * agent.is_grounded
    velocity = agent.velocity * jnp.where(agent.is_grounded & (move == 0), _BRAKE, 1)
    velocity += thrust * jnp.stack([jnp.sin(heading), 0, jnp.cos(heading)])
    velocity = falling(slowed(velocity, _AGENT_FRICTION * GRAVITY * TICK * agent.is_grounded)) * _DRAG

    parts, give = scenery.parts, scenery.parts.trait("inverse_mass") * _AGENT_MASS
    firmness = parts.trait("is_solid") / (1 + give)
    agent, kicks, jolt = rolled(agent._replace(velocity=velocity), AGENT_RADIUS, parts, scenery.velocity, firmness)
    shoves = -kicks * give * jnp.array([[1], [0], [1]])
    scenery = scenery._replace(
        velocity=scenery.velocity + shoves, solids_move=scenery.solids_move | (abs(shoves) > 0).any()
    )
    heading += jnp.radians(_TURN_DEGREES) * _signed(turn)
    return agent._replace(velocity=slowed(agent.velocity, _AGENT_FRICTION * jolt)), heading % (2 * jnp.pi), scenery


def goals_moved(scenery: Scenery) -> Scenery:
    """One after another, as few of them move at once."""
    parts = scenery.parts
    is_goal, bounces = parts.trait("worth") != 0, parts.trait("launch_speed") > 0
    is_there, indices = is_goal | parts.trait("is_solid"), jnp.arange(len(is_goal))

    def move(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        waiting, positions, velocities, squeezes = carry
        index = waiting.argmax().astype(jnp.uint32)
        is_it, bounce = indices == index, bounces[index] * 1.0
        velocity = falling(slowed(velocities[:, index], _ROLLING_FRICTION * GRAVITY * TICK * (1 - bounce)))
        ball = Ball(positions[:, index], velocity, jnp.bool_(False), squeezes[index])
        others = parts._replace(x=positions[0], y=positions[1], z=positions[2])
        ball = rolled(ball, parts.radius[index], others, velocities, (is_there & ~is_it) * 1.0, bounce).ball
        new = False, ball.position[:, None], ball.velocity[:, None], ball.squeeze
        return tuple(jnp.where(is_it, *pair) for pair in zip(new, carry, strict=True))

    before = jnp.stack([parts.x, parts.y, parts.z])
    start = scenery.goals_move & is_goal, before, scenery.velocity, scenery.squeeze
    _, after, velocity, squeeze = jax.lax.while_loop(lambda carry: carry[0].any(), move, start)
    has_moved = (abs(after - before) > _STILL).any(0) | (bounces & is_goal)
    parts = parts._replace(x=after[0], y=after[1], z=after[2])
    return scenery._replace(parts=parts, velocity=velocity, squeeze=squeeze, goals_move=has_moved)


def solids_moved(scenery: Scenery) -> Scenery:
    """Solids fall, and blocks slide. None of them turns or topples."""
    before = scenery.parts
    is_solid, lightness = before.trait("is_solid"), before.trait("inverse_mass")
    is_same = before.owner[:, None] == before.owner

    def as_one(of_parts: Array) -> Array:
        return combined(of_parts[..., None, :] * is_same)

    velocity = falling(slowed(as_one(scenery.velocity), _BLOCK_FRICTION * GRAVITY * TICK)) * _DRAG
    slide = velocity * TICK * is_solid
    parts = before._replace(x=before.x + slide[0], z=before.z + slide[2])

    hit = overlap(parts, parts)
    shares_ground = is_solid & ~is_same & (hit.across > 0)
    is_blocked = shares_ground & (hit.sunk > _STEP_UP) & (hit.risen > _STEP_UP)
    away = jnp.stack([hit.x, hit.z]) * is_blocked * lightness[:, None] / (lightness[:, None] + lightness + 1e-12)
    closing = hit.x * (velocity[0] - velocity[0][:, None]) + hit.z * (velocity[2] - velocity[2][:, None])
    centres, reach = jnp.stack([parts.x, parts.z]), jnp.stack([parts.reach(1, 0), parts.reach(0, 1)])
    fenced = as_one((centres.clip(reach, SIDE - reach) - centres) * (lightness > 0))
    push = jnp.where(fenced == 0, as_one(combined(away * hit.across)), fenced)
    level = jnp.where(fenced == 0, velocity[::2] + as_one(combined(away * jnp.maximum(closing, 0))), 0)

    gaps = jnp.where(shares_ground & (hit.sunk <= _STEP_UP), -hit.sunk, jnp.inf).min(1)
    gap = jnp.where(is_same, jnp.minimum(gaps, parts.y - abs(parts.bottom_slope) * parts.half_z), jnp.inf).min(1)
    rise = jnp.maximum(slide[1], -gap) * is_solid
    velocity = jnp.stack([level[0], jnp.where(rise > slide[1], 0, velocity[1]), level[1]])
    parts = parts._replace(x=parts.x + push[0], y=parts.y + rise, z=parts.z + push[1])
    has_moved = (abs(parts.x - before.x) + abs(rise) + abs(parts.z - before.z) > _STILL).any()
    return scenery._replace(
        parts=parts,
        velocity=jnp.where(is_solid, velocity * has_moved, scenery.velocity),
        goals_move=scenery.goals_move | has_moved,
        solids_move=has_moved,
    )


def _signed(choice: Any) -> Array:
    return jnp.where(choice == 2, -1.0, choice)
