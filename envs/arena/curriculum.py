"""Built-in sets of arenas to train on."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from jaxcade.envs.arena.layout import room_for
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.arena.tasks import barriers, choices, food, heights, hiding, looks, obstacles, pushing, zones
from jaxcade.envs.arena.tasks.sketch import Sketch

ARENAS = 3_000
MOST_PARTS = 16
Task = Callable[[Sketch], None]


class Curriculum(NamedTuple):
    tasks: list[Task]
    """The tasks take turns, so one that is listed twice has twice the arenas."""
    changes: Mapping[Task, float] = {looks.paint_fence: 0.1, looks.darken: 0}
    """This maps each change to the share of the arenas that it is made to. A chance is drawn even for a share of 0."""
    arenas: int = ARENAS


def _times(counts: dict[Task, int]) -> list[Task]:
    return [task for task, count in counts.items() for _ in range(count)]


_FOOD = _times({food.one_goal: 2, food.many_goals: 2, choices.two_bays: 1, food.red_goals: 1})
_OBSTACLES = _times(
    {obstacles.clutter: 2, obstacles.detour: 2, obstacles.rooms: 1, obstacles.corridors: 1, obstacles.tunnel: 1}
)
_ZONES = _times({zones.zones: 2, zones.bridge: 1})
_RAMPS = _times({heights.ramp: 2, heights.lookout: 1})
_BASICS = _FOOD + _OBSTACLES + _ZONES + _RAMPS
_FORAGING = _times({food.crumb: 1, food.feast: 1, food.downhill: 1, food.guarded: 1, food.chase: 2, food.lights_out: 2})
_CHOOSING = _times({choices.largest: 2, choices.fork: 3, choices.out_of_reach: 1, choices.worth_the_wait: 1})
_BARRIERS = _times(
    {barriers.crossing: 3, barriers.break_in: 3, barriers.break_out: 2, barriers.round_the_end: 2, barriers.zigzag: 1}
)
_MAZES = _times({obstacles.maze: 1, obstacles.thicket: 1, obstacles.radial_maze: 1, obstacles.t_maze: 1})
_HAZARDS = _times({zones.minefield: 1, zones.causeway: 1, zones.hot_meal: 1})
_CLIMBING = _times({heights.table: 2, heights.walkway: 1, heights.terraces: 1, heights.tower: 1})
_HIDING = [
    *_times({hiding.huts: 2, hiding.pits: 1, hiding.falls_out_of_sight: 1, hiding.screens_fall: 1}),
    *_times({hiding.rolls_out_of_sight: 1, hiding.rolls_off_the_divide: 1, hiding.only_one_hiding_place: 1}),
]
_COUNTING = _times({choices.more_or_fewer: 3, choices.four_heaps: 1})
_PUSHING = _times({pushing.blocked_pen: 1, pushing.pedestal: 1, pushing.heap_of_blocks: 1})
_ALL_LOOKS: dict[Task, float] = {
    looks.litter: 0.12,
    looks.repaint: 0.1,
    looks.paint_fence: 0.1,
    looks.paint_floor: 0.06,
    looks.darken: 0.08,
}
CURRICULA = {
    "food": Curriculum(_FOOD),
    "obstacles": Curriculum(_OBSTACLES),
    "zones": Curriculum(_ZONES),
    "ramps": Curriculum(_RAMPS),
    "blackouts": Curriculum(_FOOD, {looks.paint_fence: 0.1, looks.darken: 1}),
    "curriculum": Curriculum(_BASICS, {looks.paint_fence: 0.1, looks.darken: 0.1}),
    "choosing": Curriculum(_CHOOSING),
    "barriers": Curriculum(_BARRIERS),
    "mazes": Curriculum(_MAZES),
    "hiding": Curriculum(_HIDING),
    "counting": Curriculum(_COUNTING),
    "pushing": Curriculum(_PUSHING),
    "everything": Curriculum(
        _BASICS + _FORAGING + _CHOOSING + _BARRIERS + _MAZES + _HAZARDS + _CLIMBING + _HIDING + _COUNTING + _PUSHING,
        _ALL_LOOKS,
        8 * ARENAS,
    ),
}


@functools.cache
def curriculum(name: str, seed: int = 0, arenas: int | None = None) -> list[ArenaPlan]:
    """Returns the plans of a built-in curriculum: its usual number of them, or the first `arenas`."""
    chosen, rng = CURRICULA[name], np.random.default_rng(seed)
    plans: list[ArenaPlan] = []
    while len(plans) < (arenas or chosen.arenas):
        sketch, task = Sketch(rng), chosen.tasks[len(plans) % len(chosen.tasks)]
        task(sketch)
        for change, share in chosen.changes.items():
            if sketch.chance(share):
                change(sketch)
        sketch.plan.source = task.__name__
        if room_for(sketch.plan) <= MOST_PARTS:
            plans.append(sketch.plan)
    return plans
