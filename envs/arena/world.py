"""The rules of an episode: time, health, goals, zones and the lights."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxcade.envs.animalai.actions import TURNS
from jaxcade.envs.arena.contact import TOUCH, Ball
from jaxcade.envs.arena.kinds import KINDS, NOTHING, TAGS
from jaxcade.envs.arena.layout import Layout
from jaxcade.envs.arena.parts import Array, surface, turned
from jaxcade.envs.arena.physics import AGENT_RADIUS, PHYSICS, Scenery, driven, goals_moved, solids_moved, unsettled
from jaxcade.envs.arena.script import Show, advanced, opened
from jaxcade.envs.arena.spawn import spawn
from jaxcade.envs.functional.base import raw
from jaxcade.envs.functional.masked_map import sparingly
from jaxcade.envs.spec import ArenaProtocol

TICKS_PER_STEP = 3
TICKS_PER_UNIT = 5
"""The current player counts `t` and blackouts in units of this many ticks, whatever a step is."""
_HEAT = 10
"""A hot zone costs this many times as much as time does."""
_FULL_HEALTH = 100.0


class World(NamedTuple):
    agent: Ball
    heading: Array
    """The heading is in radians, clockwise from +z."""
    scenery: Scenery
    ticks: Array
    """This counts the ticks that have cost time. It is negative while the agent is frozen at the start."""
    food: Array
    """This sums the rewards other than the cost of time, as far as the cap on health has let them count."""
    score: Array
    terminated: Array
    truncated: Array
    t: Array
    pass_mark: Array
    blackouts: Array
    show: Show | None = None
    touched: Array | None = None
    """If it is kept, this says for each kind whether the agent touched one in its last decision."""

    @property
    def age(self) -> Array:
        return self.ticks + self.show.script.frozen_ticks if self.show else self.ticks

    @property
    def ended(self) -> Array:
        return self.terminated | self.truncated

    @property
    def health(self) -> Array:
        """Returns the agent's health as the current player counts it, from 0 to 100."""
        spent = jnp.maximum(self.ticks, 0) / jnp.where(self.t > 0, self.t * float(TICKS_PER_UNIT), jnp.inf)
        return _FULL_HEALTH * jnp.maximum(1 + self.food - spent, 0)

    @property
    def own_velocity(self) -> Array:
        """Returns the agent's velocity in its own axes: right, up and forward."""
        x, up, z = self.agent.velocity
        right, forward = turned(x, z, jnp.cos(self.heading), -jnp.sin(self.heading))
        return jnp.stack([right, up, forward])

    @property
    def has_passed(self) -> Array:
        return self.score >= self.pass_mark


def begin(layout: Layout, key: Array, protocol: ArenaProtocol) -> World:
    fixed = jnp.stack([layout.seed, layout.seed]).astype(jnp.uint32)
    key = jnp.where(layout.seed == 0, raw(key), fixed)
    parts, headings = spawn(layout, key)
    position = jnp.stack([parts.x[0], parts.y[0], parts.z[0]])
    agent = Ball(position, jnp.zeros(3), position[1] < AGENT_RADIUS + TOUCH, jnp.float32(jnp.inf))
    launch = parts.trait("launch_speed")
    is_aloft = layout.position[parts.owner, 1] > 0
    scenery = Scenery(
        parts,
        launch * jnp.stack([jnp.sin(headings), 0 * headings, jnp.cos(headings)]),
        jnp.full(len(launch), jnp.inf, jnp.float32),
        goals_move=parts.trait("is_goal") & (is_aloft | (launch > 0)),
        solids_move=parts.trait("is_solid") & is_aloft,
        spin=None if PHYSICS[protocol.physics].is_simple else jnp.zeros((3, len(launch))),
    )
    show, scenery = opened(layout.script, scenery, headings, key) if layout.script else (None, scenery)
    zero, no, ticks = jnp.float32(0), jnp.bool_(False), jnp.int32(-layout.script.frozen_ticks if layout.script else 0)
    rules = layout.t, layout.pass_mark, layout.blackouts
    return World(agent, headings[0], scenery, ticks, zero, zero, no, no, *rules, show)


def merged(world: World, layouts: Layout, protocol: ArenaProtocol) -> World:
    """Continues the episode in the following arena, with the score and the health that the agent has."""
    assert world.show
    layout = jax.tree.map(lambda rows: jnp.asarray(rows)[world.show.script.following], layouts)  # type: ignore[union-attr]
    start = begin(layout, world.show.key * 3 + 1, protocol)
    return start._replace(score=world.score, food=world.health / _FULL_HEALTH - 1, touched=world.touched)


def played(world: World, action: Array, steps: Any, protocol: ArenaProtocol) -> tuple[World, Array]:
    """Holds a flat action for some steps, or until the episode ends, and returns the world and the reward."""

    def tick(carry: tuple[World, Array]) -> tuple[World, Array]:
        after, reward = ticked(carry[0], action // len(TURNS), action % len(TURNS), protocol)
        return after, carry[1] + reward

    until = world.ticks + steps * TICKS_PER_STEP
    return jax.lax.while_loop(lambda carry: (carry[0].ticks < until) & ~carry[0].ended, tick, (world, jnp.float32(0)))


def ticked(world: World, move: Any, turn: Any, protocol: ArenaProtocol) -> tuple[World, Array]:
    parts, agent, show, physics = world.scenery.parts, world.agent, world.show, PHYSICS[protocol.physics]
    touched = (surface(parts, agent.position)[0] < AGENT_RADIUS + TOUCH) & (parts.kind != NOTHING)
    sizes = jnp.where(parts.trait("ripens"), show.values(world.age), 2 * parts.radius) if show else 2 * parts.radius
    worth, tag, eaten = parts.trait("worth"), parts.trait("tag_index"), touched & parts.trait("is_goal")
    is_last_meal = (eaten & (worth > 0)).any() & ~((worth > 0) & ~eaten).any()
    dies, is_hot = ((touched & (tag == TAGS.index(name))).any() for name in ("death", "hot"))
    time_cost, heat_cost = _costs(world, protocol.time_rule)
    gain = (worth * sizes * eaten).sum() - dies - is_hot * heat_cost
    ends = (touched & parts.trait("ends")).any() | is_last_meal

    scenery = world.scenery._replace(parts=parts._replace(kind=jnp.where(eaten, NOTHING, parts.kind)))
    if not physics.is_simple:
        scenery = unsettled(scenery, eaten.any())
    if show:
        show, scenery, granted, is_told_to_end = advanced(show, scenery, touched, world.age)
        gain, ends = gain + granted, ends | is_told_to_end
        is_free = (world.ticks >= 0) & (world.age >= show.frozen_until)
        move, turn = move * is_free, turn * is_free
        agent = agent._replace(velocity=agent.velocity * (is_free | jnp.array([False, True, False])))
    agent, heading, scenery = driven(agent, world.heading, scenery, move, turn, physics)
    move_solids, move_goals = (functools.partial(each, physics=physics) for each in (solids_moved, goals_moved))
    scenery = sparingly(scenery.solids_move.any() & ~world.ended, move_solids, scenery, agent.position)
    # The player launches its bouncing goals one tick late.
    scenery = sparingly(scenery.goals_move.any() & ~world.ended & (world.age > 0), move_goals, scenery)

    world = world._replace(
        agent=agent,
        heading=heading,
        scenery=scenery,
        ticks=world.ticks + 1,
        food=world.food + jnp.minimum(gain, 1 - world.health / _FULL_HEALTH),
        score=world.score + gain - time_cost,
        terminated=ends,
        show=show,
        touched=None
        if world.touched is None
        else world.touched | jnp.zeros(len(KINDS), bool).at[parts.kind].max(touched),
    )
    if protocol.time_rule == "2019":
        is_over = (world.t > 0) & (world.ticks // TICKS_PER_STEP >= world.t)
    else:
        is_over = world.health <= _FULL_HEALTH * time_cost / 2
    return world._replace(truncated=is_over & ~world.terminated), gain - time_cost


def _costs(world: World, time_rule: str) -> tuple[Array, Array]:
    """Returns the cost of this tick's time, and the cost of being in a hot zone for it."""
    per_t = jnp.where((world.t > 0) & (world.ticks >= 0), 1 / jnp.maximum(world.t, 1), 0)
    if time_rule == "2019":
        starts_step = world.ticks % TICKS_PER_STEP == 0
        return starts_step * per_t, starts_step * jnp.maximum(_HEAT * per_t, 1e-5)
    return per_t / TICKS_PER_UNIT, jnp.maximum(_HEAT * per_t / TICKS_PER_UNIT, 1e-3)


def light(world: World, protocol: ArenaProtocol) -> Array:
    """Returns the brightness of the lights from 0 to 1, or as false or true where they do not fade."""
    unit, period = TICKS_PER_STEP if protocol.time_rule == "2019" else TICKS_PER_UNIT, -world.blackouts[0]
    step = world.age // unit
    toggles = jnp.where(period > 0, step // jnp.maximum(period, 1), (world.blackouts <= step).sum())
    if not (fade_ticks := PHYSICS[protocol.physics].fade_ticks):
        return toggles % 2 == 0
    last = jnp.where(period > 0, toggles * period, world.blackouts[toggles - 1])
    faded = jnp.where(toggles > 0, jnp.minimum((world.age - last * unit) / fade_ticks, 1), 1)
    return jnp.where(toggles % 2 == 0, faded, 1 - faded)
