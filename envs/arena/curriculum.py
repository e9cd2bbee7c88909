"""Built-in sets of arenas to train on."""

import functools
from collections.abc import Callable

import numpy as np

from jaxcade.envs.arena import tasks
from jaxcade.envs.arena.layout import room_for
from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.plan import RGB, ArenaPlan, Item, Vector3
from jaxcade.envs.arena.sketch import MIDDLE, Sketch

ARENAS = 3_000
MOST_PARTS = 16


def _paint_fence(sketch: Sketch) -> None:
    """Walls of any colour just inside the fence."""
    colour, height = RGB(*sketch.rng.integers(256, size=3).tolist()), sketch.between(2, 10)
    for x, z, rotation in (
        (MIDDLE, 0.05, 0),
        (MIDDLE, SIDE - 0.05, 0),
        (0.05, MIDDLE, 90),
        (SIDE - 0.05, MIDDLE, 90),
    ):
        sketch.plan.items.insert(
            0, Item("Wall", [Vector3(x, 0, z)], [rotation], [Vector3(SIDE, height, 0.1)], [colour])
        )


def _darken(sketch: Sketch) -> None:
    start, period = int(sketch.rng.integers(5, 40)), int(sketch.rng.integers(5, 40))
    toggles = [start + period * index for index in sketch.some(2, 6)]
    sketch.plan.blackouts = sketch.any_of([-period], toggles[: len(toggles) // 2 * 2])


Task = Callable[[Sketch], None]
_FOOD: list[Task] = [*[tasks.one_goal] * 2, *[tasks.many_goals] * 2, tasks.two_bays, tasks.red_goals]
_OBSTACLES: list[Task] = [*[tasks.clutter] * 2, *[tasks.detour] * 2, tasks.rooms, tasks.corridors, tasks.tunnel]
_ZONES: list[Task] = [tasks.zones, tasks.zones, tasks.bridge]
_RAMPS: list[Task] = [tasks.ramp, tasks.ramp, tasks.lookout]
_BASICS = _FOOD + _OBSTACLES + _ZONES + _RAMPS
_HIDING: list[Task] = [tasks.falls_out_of_sight, tasks.rolls_out_of_sight, tasks.chase, tasks.maze]
_COUNTING: list[Task] = [tasks.more_or_fewer]
_PUSHING: list[Task] = [tasks.blocked_pen, tasks.pedestal]
CURRICULA: dict[str, tuple[list[Task], float]] = {
    "food": (_FOOD, 0),
    "obstacles": (_OBSTACLES, 0),
    "zones": (_ZONES, 0),
    "ramps": (_RAMPS, 0),
    "blackouts": (_FOOD, 1),
    "curriculum": (_BASICS, 0.1),
    "hiding": (_HIDING, 0),
    "counting": (_COUNTING, 0),
    "pushing": (_PUSHING, 0),
    "everything": (_BASICS + _HIDING + 2 * _COUNTING + _PUSHING, 0.1),
}
"""Each one's tasks, and the share of its arenas that have blackouts."""


@functools.cache
def curriculum(name: str, seed: int = 0) -> list[ArenaPlan]:
    (chosen, dark_share), rng = CURRICULA[name], np.random.default_rng(seed)
    plans: list[ArenaPlan] = []
    while len(plans) < ARENAS:
        sketch, task = Sketch(rng), chosen[len(plans) % len(chosen)]
        task(sketch)
        if sketch.chance(0.1):
            _paint_fence(sketch)
        if sketch.chance(dark_share):
            _darken(sketch)
        sketch.plan.source = task.__name__
        if room_for(sketch.plan) <= MOST_PARTS:
            plans.append(sketch.plan)
    return plans
