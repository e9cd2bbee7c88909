"""One tick of the agent, and of the goals and solids that are moving."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.arena.contact import GRAVITY, TICK, Ball, combined, falling, rolled, slowed
from jaxcade.envs.arena.kinds import MOST_PIECES
from jaxcade.envs.arena.parts import SIDE, Array, Parts, overlap

AGENT_RADIUS = 0.5
TOP_SPEED = 26.7
_AGENT_MASS = 100.0
_THRUST, _DRAG, _BRAKE, _TURN_DEGREES = 1.0, 0.968, 0.9, 2.0
"""For each tick."""
_AGENT_FRICTION, _BLOCK_FRICTION, _ROLLING_FRICTION = 0.6, 0.25, 0.01
_STEP_UP = 0.1
"""A solid slides onto what is this little higher."""
_STILL, _WAKING_DISTANCE = 1e-5, 0.5


class Scenery(NamedTuple):
    parts: Parts
    velocity: Array
    """(3, parts)"""
    squeeze: Array
    goals_move: Array
    solids_move: Array
    """For each part, whether it is awake. What lies still costs no time."""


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
        velocity=scenery.velocity + shoves, solids_move=scenery.solids_move | (shoves != 0).any(0)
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
        new: tuple[Array, ...] = jnp.bool_(False), ball.position[:, None], ball.velocity[:, None], ball.squeeze
        return tuple(jnp.where(is_it, *pair) for pair in zip(new, carry, strict=True))

    before = jnp.stack([parts.x, parts.y, parts.z])
    start: tuple[Array, ...] = scenery.goals_move & is_goal, before, scenery.velocity, scenery.squeeze
    _, after, velocity, squeeze = jax.lax.while_loop(lambda carry: carry[0].any(), move, start)
    has_moved = (abs(after - before) > _STILL).any(0) | (bounces & is_goal)
    parts = parts._replace(x=after[0], y=after[1], z=after[2])
    return scenery._replace(parts=parts, velocity=velocity, squeeze=squeeze, goals_move=has_moved)


def solids_moved(scenery: Scenery) -> Scenery:
    """One after another. Each that moves wakes what is near it."""

    def move(carry: tuple[Array, Scenery]) -> tuple[Array, Scenery]:
        waiting, scenery = carry
        is_it = scenery.parts.owner == scenery.parts.owner[waiting.argmax()]
        return waiting & ~is_it, _solid_moved(scenery, is_it)

    start = scenery.solids_move, scenery._replace(solids_move=jnp.zeros_like(scenery.solids_move))
    return jax.lax.while_loop(lambda carry: carry[0].any(), move, start)[1]


def _solid_moved(scenery: Scenery, is_it: Array) -> Scenery:
    """Solids fall, and blocks slide. None of them turns or topples."""
    parts, lightness = scenery.parts, scenery.parts.trait("inverse_mass")
    own = parts.pick(is_it.argmax() + jnp.minimum(jnp.arange(MOST_PIECES), is_it.sum() - 1))
    own_lightness = own.trait("inverse_mass")[0]
    velocity = falling(slowed(combined(scenery.velocity * is_it), _BLOCK_FRICTION * GRAVITY * TICK)) * _DRAG
    own = own._replace(x=own.x + velocity[0] * TICK, z=own.z + velocity[2] * TICK)

    hit = overlap(own, parts)
    shares_ground = parts.trait("is_solid") & ~is_it & (hit.across > 0)
    is_blocked = shares_ground & (hit.sunk > _STEP_UP) & (hit.risen > _STEP_UP) & (own_lightness > 0)
    away = jnp.stack([hit.x, 0 * hit.x, hit.z]) * is_blocked
    closing = (away * (scenery.velocity - velocity[:, None])[:, None]).sum(0).clip(0)
    impulses = combined(away * closing, 1) / (own_lightness + lightness + 1e-12)
    push = combined((away * hit.across).reshape(3, -1))

    centres, reach = jnp.stack([own.x, 0 * own.x, own.z]), jnp.stack([own.reach(1, 0), 0 * own.x, own.reach(0, 1)])
    fenced = combined(centres.clip(reach, SIDE - reach) - centres) * (own_lightness > 0)
    gaps = jnp.where(shares_ground & (hit.sunk <= _STEP_UP), -hit.sunk, jnp.inf)
    gap = jnp.minimum(gaps.min(), (own.y - abs(own.bottom_slope) * own.half_z).min())
    stop = fenced.at[1].set(jnp.maximum(-gap - velocity[1] * TICK, 0))
    shift = velocity * TICK + jnp.where(stop == 0, push, stop)
    has_moved = abs(shift).max() > _STILL
    velocity = (velocity + combined(impulses) * own_lightness) * (stop == 0) * has_moved

    is_near = (jnp.minimum(hit.across, jnp.minimum(hit.sunk, hit.risen)) > -_WAKING_DISTANCE).any(0)
    wakes, (x, y, z) = (is_near & has_moved) | (impulses != 0).any(0), shift[:, None] * is_it
    return scenery._replace(
        parts=parts._replace(x=parts.x + x, y=parts.y + y, z=parts.z + z),
        velocity=jnp.where(is_it, velocity[:, None], scenery.velocity - impulses * lightness),
        goals_move=scenery.goals_move | (wakes & (parts.trait("worth") != 0)),
        solids_move=scenery.solids_move | (wakes & parts.trait("is_solid")),
    )


def _signed(choice: Any) -> Array:
    return jnp.where(choice == 2, -1.0, choice)
