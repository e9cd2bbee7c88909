"""The rules of an episode: time, health, goals, zones and the lights."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.animalai.actions import TURNS
from jaxcade.envs.arena.contact import TOUCH, Ball
from jaxcade.envs.arena.kinds import NOTHING, TAGS
from jaxcade.envs.arena.layout import Layout
from jaxcade.envs.arena.parts import Array, surface, turned
from jaxcade.envs.arena.physics import AGENT_RADIUS, Scenery, driven, goals_moved, solids_moved
from jaxcade.envs.arena.spawn import spawn
from jaxcade.envs.functional.base import raw
from jaxcade.envs.functional.sparing import sparingly

TICKS_PER_STEP = 3
TICKS_PER_UNIT = 5
"""The current player counts `t` and blackouts in units of this many ticks, whatever a step is."""
_HEAT = 10
"""A hot zone's cost, in time costs."""
_FULL_HEALTH = 100.0


class World(NamedTuple):
    agent: Ball
    heading: Array
    """Radians, clockwise from +z."""
    scenery: Scenery
    ticks: Array
    food: Array
    """Rewards other than the cost of time, as far as the cap on health has let them count."""
    score: Array
    terminated: Array
    truncated: Array
    t: Array
    pass_mark: Array
    blackouts: Array

    @property
    def ended(self) -> Array:
        return self.terminated | self.truncated

    @property
    def health(self) -> Array:
        """As the current player counts it, from 0 to 100."""
        spent = self.ticks / jnp.where(self.t > 0, self.t * float(TICKS_PER_UNIT), jnp.inf)
        return _FULL_HEALTH * jnp.maximum(1 + self.food - spent, 0)

    @property
    def own_velocity(self) -> Array:
        """Right, up and forward."""
        x, up, z = self.agent.velocity
        right, forward = turned(x, z, jnp.cos(self.heading), -jnp.sin(self.heading))
        return jnp.stack([right, up, forward])

    @property
    def has_passed(self) -> Array:
        return self.score >= self.pass_mark


def begin(layout: Layout, key: Array) -> World:
    fixed = jnp.stack([layout.seed, layout.seed]).astype(jnp.uint32)
    parts, headings = spawn(layout, jnp.where(layout.seed == 0, raw(key), fixed))
    position = jnp.stack([parts.x[0], parts.y[0], parts.z[0]])
    agent = Ball(position, jnp.zeros(3), position[1] < AGENT_RADIUS + TOUCH, jnp.float32(jnp.inf))
    launch = parts.trait("launch_speed")
    is_aloft = layout.position[parts.owner, 1] > 0
    scenery = Scenery(
        parts,
        launch * jnp.stack([jnp.sin(headings), 0 * headings, jnp.cos(headings)]),
        jnp.full(len(launch), jnp.inf, jnp.float32),
        goals_move=(parts.trait("worth") != 0) & (is_aloft | (launch > 0)),
        solids_move=parts.trait("is_solid") & is_aloft,
    )
    zero, no = jnp.float32(0), jnp.bool_(False)
    return World(
        agent, headings[0], scenery, jnp.int32(0), zero, zero, no, no, layout.t, layout.pass_mark, layout.blackouts
    )


def played(world: World, action: Array, steps: Any, time_rule: str) -> tuple[World, Array]:
    """Holds a flat action for some steps, or until the episode ends. Also gives the reward."""

    def tick(carry: tuple[World, Array]) -> tuple[World, Array]:
        after, reward = ticked(carry[0], action // len(TURNS), action % len(TURNS), time_rule)
        return after, carry[1] + reward

    until = world.ticks + steps * TICKS_PER_STEP
    return jax.lax.while_loop(lambda carry: (carry[0].ticks < until) & ~carry[0].ended, tick, (world, jnp.float32(0)))


def ticked(world: World, move: Any, turn: Any, time_rule: str) -> tuple[World, Array]:
    parts = world.scenery.parts
    touched = surface(parts, world.agent.position)[0] < AGENT_RADIUS + TOUCH
    worth, tag = parts.trait("worth") * 2 * parts.radius, parts.trait("tag_index")
    eaten = touched & (worth != 0)
    is_last_meal = eaten.any() & ~((worth > 0) & ~eaten).any()
    dies, is_hot = ((touched & (tag == TAGS.index(name))).any() for name in ("death", "hot"))
    time_cost, heat_cost = _costs(world, time_rule)
    gain = (worth * eaten).sum() - dies - is_hot * heat_cost

    scenery = world.scenery._replace(parts=parts._replace(kind=jnp.where(eaten, NOTHING, parts.kind)))
    agent, heading, scenery = driven(world.agent, world.heading, scenery, move, turn)
    scenery = sparingly(scenery.solids_move.any() & ~world.ended, solids_moved, scenery)
    # The player launches its bouncing goals one tick late.
    scenery = sparingly(scenery.goals_move.any() & ~world.ended & (world.ticks > 0), goals_moved, scenery)

    world = world._replace(
        agent=agent,
        heading=heading,
        scenery=scenery,
        ticks=world.ticks + 1,
        food=world.food + jnp.minimum(gain, 1 - world.health / _FULL_HEALTH),
        score=world.score + gain - time_cost,
        terminated=(touched & parts.trait("ends")).any() | is_last_meal,
    )
    if time_rule == "2019":
        is_over = (world.t > 0) & (world.ticks // TICKS_PER_STEP >= world.t)
    else:
        is_over = world.health <= _FULL_HEALTH * time_cost / 2
    return world._replace(truncated=is_over & ~world.terminated), gain - time_cost


def _costs(world: World, time_rule: str) -> tuple[Array, Array]:
    """Of this tick's time, and of being in a hot zone for it."""
    per_t = jnp.where(world.t > 0, 1 / jnp.maximum(world.t, 1), 0)
    if time_rule == "2019":
        starts_step = world.ticks % TICKS_PER_STEP == 0
        return starts_step * per_t, starts_step * jnp.maximum(_HEAT * per_t, 1e-5)
    return per_t / TICKS_PER_UNIT, jnp.maximum(_HEAT * per_t / TICKS_PER_UNIT, 1e-3)


def is_lit(world: World, time_rule: str) -> Array:
    step = world.ticks // (TICKS_PER_STEP if time_rule == "2019" else TICKS_PER_UNIT)
    period = -world.blackouts[0]
    return jnp.where(period > 0, step // jnp.maximum(period, 1), (world.blackouts <= step).sum()) % 2 == 0
