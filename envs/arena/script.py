"""Things that come, go and change, and the operations that the agent sets off. Most arenas have none, and no script."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.arena.chances import chances
from jaxcade.envs.arena.document import MAX_DEPTH
from jaxcade.envs.arena.kinds import CELL, NOTHING
from jaxcade.envs.arena.parts import Array, Parts, turned
from jaxcade.envs.arena.physics import Scenery
from jaxcade.envs.arena.things import ANCHOR

_RIPE, _SPOILT = np.array([255, 250, 135]), np.array([160, 160, 160])


class Script(NamedTuple):
    cues: dict[str, Array]
    """This holds the fields of `Cues` for each part. Here `parent` is a part too."""
    steps: dict[str, Array]
    """This holds the fields of `Step` for each operation."""
    frozen_ticks: Any
    following: Any
    """This is the index of the arena that this one is merged with, or -1."""


class Show(NamedTuple):
    """A show is a script, together with how far it has got."""

    script: Script
    key: Array
    backstage: Parts
    """This holds each part as it is when it appears."""
    launches: Array
    born: Array
    calls: Array
    """This counts how often each operation has fired. The next three fields also have an entry for each operation."""
    was_touching: Array
    pressed_at: Array
    streams: Array
    frozen_until: Array

    def values(self, age: Array) -> Array:
        """Returns the present values of the goals that change."""
        cues = self.script.cues
        span, change = cues["last"] - cues["first"], cues["rate"] * jnp.maximum(age - self.born - cues["delay"], 0)
        return cues["first"] + jnp.sign(span) * jnp.minimum(change, abs(span))


def opened(script: Script, scenery: Scenery, headings: Array, key: Array) -> tuple[Show, Scenery]:
    """Starts a script: fixes things to their parents, and takes away those that come later."""
    parts, is_fixed = scenery.parts, script.cues["parent"] >= 0
    parent, heading = parts.pick(script.cues["parent"]), headings[script.cues["parent"]]
    cos, sin = jnp.cos(heading), jnp.sin(heading)
    x, z = turned(parts.x - ANCHOR, parts.z - ANCHOR, cos, sin)
    moved = parts._replace(x=parent.x + x, y=parent.y + parts.y, z=parent.z + z, cos=cos, sin=sin)
    moved = moved._replace(kind=jnp.where(parent.kind == NOTHING, NOTHING, parts.kind))
    parts = jax.tree.map(lambda new, old: jnp.where(is_fixed, new, old), moved, parts)
    parts = parts._replace(colour=jnp.where(parts.kind == CELL, (parts.colour >> 7 & 1) * 0xFFFFFF, parts.colour))

    never, no = jnp.zeros_like(script.steps["limit"]), jnp.zeros_like(script.steps["ends"])
    show = Show(script, key, parts, scenery.velocity, 0 * parts.kind, never, no, never - 2**30, no, jnp.int32(0))
    is_there = (script.cues["appears"] == 0) & (script.cues["hangs"] == 0)
    parts = parts._replace(kind=jnp.where(is_there, parts.kind, NOTHING))
    return show, scenery._replace(parts=parts, goals_move=scenery.goals_move & is_there)


def advanced(show: Show, scenery: Scenery, touched: Array, age: Array) -> tuple[Show, Scenery, Array, Array]:
    """Runs the script for one tick. It also returns the operations' reward, and whether one ends the episode."""
    steps, cues = show.script.steps, show.script.cues
    is_touching = ((scenery.parts.owner == steps["trigger"][:, None]) & touched).any(1)
    is_pressed = is_touching & ~show.was_touching & (age >= show.pressed_at + steps["lag"] + steps["rest"])
    pressed_at = jnp.where(is_pressed, age, show.pressed_at)
    fired = _fired(show, age == pressed_at + steps["lag"], age)
    streams = (show.streams | fired) & is_touching

    by, is_away = cues["toggled_by"], scenery.parts.kind == NOTHING
    is_toggled = (by >= 0) & fired[by] & (cues["turn"] == show.calls[by] % steps["pool"][by])
    rounds, rest = jnp.divmod(age - cues["appears"], cues["every"])
    is_due = (rest == 0) & (rounds >= 0) & (rounds < cues["times"]) & ((age > 0) | (cues["hangs"] > 0))
    comes = ((is_due | is_toggled) & is_away) | (is_toggled & steps["forgets"][by])
    show = show._replace(
        born=jnp.where(comes, age, show.born),
        calls=show.calls + fired,
        was_touching=is_touching,
        pressed_at=pressed_at,
        streams=streams,
        frozen_until=jnp.maximum(show.frozen_until, (age + steps["freezes"] * fired).max()),
    )
    scenery = _changed(show, _entered(show, scenery, comes, is_toggled & ~comes), age)
    return show, scenery, (steps["reward"] * fired + steps["stream"] * streams).sum(), (steps["ends"] & fired).any()


def _fired(show: Show, is_triggered: Array, age: Array) -> Array:
    """Returns which operations fire, passing each trigger down to the operations inside others."""
    steps = show.script.steps
    draws = chances(show.key + age.astype(jnp.uint32) * 2, 0, len(is_triggered))[steps["parent"]]
    may_fire = (show.calls < steps["limit"]) & (steps["low"] <= draws) & (draws < steps["high"])

    def passed_on(_: int, fired: Array) -> Array:
        return may_fire & jnp.where(steps["parent"] < 0, is_triggered, fired[steps["parent"]])

    return jax.lax.fori_loop(0, MAX_DEPTH * is_triggered.any(), passed_on, jnp.zeros_like(is_triggered))


def _entered(show: Show, scenery: Scenery, comes: Array, goes: Array) -> Scenery:
    parts = jax.tree.map(lambda new, old: jnp.where(comes, new, old), show.backstage, scenery.parts)
    wakes = comes | goes.any()  # whatever lay on it must fall
    return scenery._replace(
        parts=parts._replace(kind=jnp.where(goes, NOTHING, parts.kind)),
        velocity=jnp.where(comes, show.launches, scenery.velocity),
        squeeze=jnp.where(comes, jnp.inf, scenery.squeeze),
        spin=None if scenery.spin is None else scenery.spin * ~comes,
        goals_move=scenery.goals_move | (wakes & parts.trait("is_goal")),
        solids_move=scenery.solids_move | (wakes & parts.trait("is_solid")),
    )


def _changed(show: Show, scenery: Scenery, age: Array) -> Scenery:
    parts, cues, values = scenery.parts, show.script.cues, show.values(age)
    ripens = parts.trait("ripens")
    radius = jnp.where((cues["rate"] > 0) & ~ripens, jnp.maximum(values / 2, 0.025), parts.radius)
    low, high = jnp.minimum(cues["first"], cues["last"]), jnp.maximum(cues["first"], cues["last"])
    ripeness = jnp.where(high > low, (values - low) / (high - low + 1e-9), high > 0)
    colour = ((_SPOILT + ripeness[:, None] * (_RIPE - _SPOILT)).astype(jnp.int32) << jnp.array([0, 8, 16])).sum(1)
    time_aloft = age - show.born - cues["hangs"]
    is_stirred = (radius != parts.radius) | ((time_aloft == 0) & (cues["hangs"] > 0))
    parts = parts._replace(
        y=parts.y + (radius - parts.radius), radius=radius, colour=jnp.where(ripens, colour, parts.colour)
    )
    is_loose = time_aloft >= 0
    goals_move, velocity = (scenery.goals_move | is_stirred) & is_loose, scenery.velocity * is_loose
    return scenery._replace(parts=parts, goals_move=goals_move, velocity=velocity)
