"""One tick of the agent, and of the goals and solids that are moving."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.contact import GRAVITY, TICK, TOUCH, Ball, Rebound, combined, falling, gripped, rolled, slowed
from jaxcade.envs.arena.kinds import MOST_PIECES
from jaxcade.envs.arena.parts import SIDE, Array, Parts, overlap
from jaxcade.envs.arena.rotation import swivelled, tipped

AGENT_RADIUS = 0.5
TOP_SPEED = 26.7
_AGENT_MASS = 100.0
_THRUST, _TURN_DEGREES = 1.0, 2.0
"""The agent gains this much speed, and turns by this many degrees, in each tick."""
_AGENT_FRICTION, _BLOCK_FRICTION = 0.6, 0.25
_STEP_UP = 0.1
"""A solid slides onto anything that is at most this much higher."""
_STILL, _WAKING_DISTANCE = 1e-5, 0.5
_LEVEL = np.array([[1], [0], [1]])
_ROLLING_SHARE = 2 / 7
"""A ball takes up this share of the motion of what it lies on, as it rolls."""


class Material(NamedTuple):
    """A material holds a goal's friction and bounce as it meets anything else."""

    friction: float = 0.6
    bounce: float = 0


class Physics(NamedTuple):
    drag: float = 0.968
    brake: float = 0.9
    """`drag` and `brake` are the shares of its speed that the agent keeps in each tick, and in one without thrust."""
    inverse_mass: str = "inverse_mass"
    """This names the field of `Kind` that holds the inverse masses."""
    view_degrees: float = 100
    is_simple: bool = False
    """In simple physics nothing turns, tips, rides, spins or hops, all blocks slide alike, and tunnels fall."""
    fade_ticks: float = 12.5
    goal: Material = Material()
    launched_goal: Material = Material()


PHYSICS = {
    "current": Physics(),
    "2019": Physics(
        0.96, 1.0, "inverse_mass_2019", 60, fade_ticks=0, goal=Material(0.6, 0.2), launched_goal=Material(0.3, 0.8)
    ),
    "simple": Physics(is_simple=True, fade_ticks=0, goal=Material(0.01), launched_goal=Material(0, 1)),
}


class Scenery(NamedTuple):
    parts: Parts
    velocity: Array
    """The velocities have the shape (3, parts)."""
    squeeze: Array
    goals_move: Array
    solids_move: Array
    """`goals_move` and `solids_move` say for each part whether it is awake. What lies still costs no time."""
    spin: Array | None = None
    """The spins have the shape (3, parts), or are None if the physics is simple."""


def driven(
    agent: Ball, heading: Array, scenery: Scenery, move: Any, turn: Any, physics: Physics
) -> tuple[Ball, Array, Scenery]:
    """Moves the agent for one tick, and returns it, its heading and the scenery that it has pushed.

    `move` is 0, 1 for forward or 2 for back, and `turn` is 0, 1 for right or 2 for left.
    """
    thrust = _THRUST * _signed(move) * agent.is_grounded
    velocity = agent.velocity * jnp.where(agent.is_grounded & (move == 0), physics.brake, 1)
    velocity += thrust * jnp.stack([jnp.sin(heading), 0, jnp.cos(heading)])
    velocity = falling(slowed(velocity, _AGENT_FRICTION * GRAVITY * TICK * agent.is_grounded)) * physics.drag

    parts, give = scenery.parts, scenery.parts.trait(physics.inverse_mass) * _AGENT_MASS
    firmness = parts.trait("is_solid") / (1 + give)
    agent, kicks, jolt = rolled(agent._replace(velocity=velocity), AGENT_RADIUS, parts, scenery.velocity, firmness)
    shoves = -kicks * give * _LEVEL
    scenery = scenery._replace(
        velocity=scenery.velocity + shoves, solids_move=scenery.solids_move | (shoves != 0).any(0)
    )
    heading += jnp.radians(_TURN_DEGREES) * _signed(turn)
    return agent._replace(velocity=slowed(agent.velocity, _AGENT_FRICTION * jolt)), heading % (2 * jnp.pi), scenery


def unsettled(scenery: Scenery, has_lost_a_goal: Array) -> Scenery:
    """Wakes the goals that are off the floor, if another that they might lie on has moved or gone."""
    parts = scenery.parts
    is_aloft = parts.trait("is_goal") & (parts.y > parts.radius + TOUCH)
    return scenery._replace(goals_move=scenery.goals_move | (is_aloft & (has_lost_a_goal | scenery.goals_move.any())))


def goals_moved(scenery: Scenery, physics: Physics) -> Scenery:
    """Moves the goals that are awake for one tick. It takes them one after another, as few of them move at once."""
    parts = scenery.parts
    is_goal, is_launched = parts.trait("is_goal"), parts.trait("launch_speed") > 0
    friction, bounce = (jnp.where(is_launched, *pair) for pair in zip(physics.launched_goal, physics.goal, strict=True))
    firmness = parts.trait("is_solid") + is_goal * (1.0 if physics.is_simple else 0.5)

    def move(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        waiting, positions, velocities, squeezes, spins = carry
        index = waiting.argmax().astype(jnp.uint32)
        is_it, radius = jnp.arange(len(is_goal)) == index, parts.radius[index]
        velocity, rebound = velocities[:, index], Rebound(wall=bounce[index], ground=bounce[index])
        if physics.is_simple:
            velocity = slowed(velocity, friction[index] * GRAVITY * TICK)
            rebound = Rebound(wall=bounce[index], wedge=bounce[index], slowest=0)
        free = Ball(positions[:, index], falling(velocity), jnp.bool_(False), squeezes[index])
        others = parts._replace(x=positions[0], y=positions[1], z=positions[2])
        contact = rolled(free, radius, others, velocities, firmness * ~is_it, rebound)
        ball, velocity = contact.ball, contact.ball.velocity
        if not physics.is_simple:
            velocity, spin = gripped(free.velocity, contact, spins[:, index], radius, friction[index])
            spins, velocities = jnp.where(is_it, spin[:, None], spins), velocities - contact.kicks * is_goal * _LEVEL
        new: tuple[Array, ...] = jnp.bool_(False), ball.position[:, None], velocity[:, None], ball.squeeze
        old = waiting, positions, velocities, squeezes
        return *(jnp.where(is_it, *pair) for pair in zip(new, old, strict=True)), spins

    before = jnp.stack([parts.x, parts.y, parts.z])
    start: tuple[Any, ...] = scenery.goals_move & is_goal, before, scenery.velocity, scenery.squeeze, scenery.spin
    _, after, velocity, squeeze, spin = jax.lax.while_loop(lambda carry: carry[0].any(), move, start)
    # A hard landing in a groove stops a goal for a tick, and that is not yet rest.
    is_restless = is_launched if physics.is_simple else (abs(velocity - scenery.velocity) * TICK > _STILL).any(0)
    is_awake = ((abs(after - before) > _STILL).any(0) | is_restless) & is_goal
    parts, spin = parts._replace(x=after[0], y=after[1], z=after[2]), None if spin is None else spin * is_awake
    return scenery._replace(parts=parts, velocity=velocity, squeeze=squeeze, goals_move=is_awake, spin=spin)


def solids_moved(scenery: Scenery, agent: Array, physics: Physics) -> Scenery:
    """Moves the solids that are awake for one tick, one after another. Each that moves wakes what is near it."""

    def move(carry: tuple[Array, Scenery]) -> tuple[Array, Scenery]:
        waiting, scenery = carry
        is_it = scenery.parts.owner == scenery.parts.owner[waiting.argmax()]
        return waiting & ~is_it, _solid_moved(scenery, is_it, agent, physics)

    is_free = ~scenery.parts.trait("is_fixture" if physics.is_simple else "never_falls") & scenery.parts.trait(
        "is_solid"
    )
    start = scenery.solids_move & is_free, scenery._replace(solids_move=jnp.zeros_like(scenery.solids_move))
    return jax.lax.while_loop(lambda carry: carry[0].any(), move, start)[1]


def _sliding(scenery: Scenery, own: Parts, is_it: Array, physics: Physics) -> Array:
    """Returns an object's velocity after gravity, drag, and friction with whatever it lies on."""
    velocity, box = combined(scenery.velocity * is_it), own.pick(0)
    if physics.is_simple:
        return falling(slowed(velocity, _BLOCK_FRICTION * GRAVITY * TICK)) * physics.drag
    slides, hit = box.trait(physics.inverse_mass) > 0, overlap(own, scenery.parts)
    is_under = ((hit.across > 0) & (abs(hit.sunk) < TOUCH)).any(0) & scenery.parts.trait("is_solid") & ~is_it
    carried = combined(scenery.velocity * is_under).at[1].set(0) * slides
    velocity -= GRAVITY * TICK * box.bottom_slope * slides * jnp.stack([box.sin, 0, box.cos])
    return carried + falling(slowed(velocity - carried, box.trait("friction") * GRAVITY * TICK)) * physics.drag


def _solid_moved(scenery: Scenery, is_it: Array, agent: Array, physics: Physics) -> Scenery:
    """Moves one solid for a tick. Solids fall and tip, and blocks slide and turn."""
    parts, lightness = scenery.parts, scenery.parts.trait(physics.inverse_mass)
    own = parts.pick(is_it.argmax() + jnp.minimum(jnp.arange(MOST_PIECES), is_it.sum() - 1))
    own_lightness, velocity = own.trait(physics.inverse_mass)[0], _sliding(scenery, own, is_it, physics)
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

    shares = is_it * 1.0
    if not physics.is_simple:
        rides = ((hit.across > 0) & (abs(hit.risen) < TOUCH)).any(0) & parts.trait("is_goal")
        shares += rides * _ROLLING_SHARE * _LEVEL
    x, y, z = shift[:, None] * shares
    parts = parts._replace(x=parts.x + x, y=parts.y + y, z=parts.z + z)
    if not physics.is_simple:
        is_clear = ~is_blocked.any() & (fenced == 0).all()
        slopes, parts = parts.bottom_slope, swivelled(parts, is_it, velocity * is_clear, agent)
        parts = tipped(parts, is_it, (gaps < jnp.inf).any(0))
        has_moved |= (parts.bottom_slope != slopes).any()

    is_near = (jnp.minimum(hit.across, jnp.minimum(hit.sunk, hit.risen)) > -_WAKING_DISTANCE).any(0)
    wakes = (is_near & has_moved) | (impulses != 0).any(0)
    return scenery._replace(
        parts=parts,
        velocity=jnp.where(is_it, velocity[:, None], scenery.velocity - impulses * lightness),
        goals_move=scenery.goals_move | (wakes & parts.trait("is_goal")),
        solids_move=scenery.solids_move | (wakes & parts.trait("is_solid")),
    )


def _signed(choice: Any) -> Array:
    return jnp.where(choice == 2, -1.0, choice)
