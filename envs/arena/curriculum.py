"""Built-in arenas to train on. Each task is a function that draws one arena, and what it leaves out is random."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxcade.envs.arena.kinds import KINDS, index_of
from jaxcade.envs.arena.layout import room_for
from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.plan import RANDOM, RGB, ArenaPlan, Item, Vector3

ARENAS = 3_000
MOST_PARTS = 16
_GREY, _PINK, _BLUE = RGB(153, 153, 153), RGB(255, 0, 255), RGB(0, 0, 255)
_MIDDLE = SIDE / 2


class Sketch:
    """An arena in the making. Places are given around an origin that faces any way."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.plan = rng, ArenaPlan(t=250, pass_mark=-0.9)
        self.wall_colour = _GREY if self.chance(0.6) else RGB(*rng.integers(256, size=3).tolist())
        self.x, self.z, self.degrees = _MIDDLE, _MIDDLE, 90.0 * int(rng.integers(4))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def between(self, low: float, high: float) -> float:
        return round(self.rng.uniform(low, high), 2)

    def some(self, low: int, high: int) -> range:
        return range(self.rng.integers(low, high + 1))

    def any_of(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def move_origin(self, margin: float) -> None:
        self.x, self.z = self.between(margin, SIDE - margin), self.between(margin, SIDE - margin)
        self.degrees = self.between(0, 360)

    def add(self, name: str, size: Any, at: Any = None, y: float = 0, turn: float = 0, colour: Any = None) -> None:
        """`at` is (right, ahead) of the origin, or None for anywhere."""
        x = z = rotation = RANDOM
        if at:
            cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
            x, z = self.x + at[0] * cos + at[1] * sin, self.z + at[1] * cos - at[0] * sin
            rotation = (self.degrees + turn) % 360
        # The real player would paint food and blocks too, so that they looked like walls.
        colours = [colour or self.wall_colour] if KINDS[index_of(name)].took_colour_in_2019 else []
        self.plan.items.append(Item(name, [Vector3(x, y, z)], [rotation], [Vector3(*size)], colours))

    def goal(self, name: str = "GoodGoal", at: Any = None, y: float = 0, largest: float = 3) -> None:
        """A pass takes all of the yellow food and the largest green one."""
        size = min(self.any_of(1, 1, 2, 2, self.between(0.5, 3)), largest)
        self.add(name + "Bounce" * (not at and self.chance(0.1)), (size,) * 3, at, y)
        worths = {
            kind: [item.sizes[0].x for item in self.plan.items if item.name.removesuffix("Bounce") == kind]
            for kind in ("GoodGoal", "GoodGoalMulti")
        }
        self.plan.pass_mark = sum(worths["GoodGoalMulti"]) + max(worths["GoodGoal"], default=0) - 1

    def meal(self, at: Any = None, y: float = 0, largest: float = 3) -> None:
        self.goal(self.any_of("GoodGoal", "GoodGoal", "GoodGoal", "GoodGoalMulti"), at, y, largest)

    def wall(self, size: Any, at: Any = None, glass: float = 0.25) -> None:
        self.add("WallTransparent" if self.chance(glass) else "Wall", size, at)

    def agent(self, at: Any, y: float = 0) -> None:
        self.add("Agent", (1, 1, 1), at, y, turn=self.any_of(0, self.between(0, 360)))


def one_goal(sketch: Sketch) -> None:
    sketch.meal()
    if sketch.chance(0.2):
        sketch.plan.items[0].sizes = [Vector3(*[sketch.between(3, 5)] * 3)]


def many_goals(sketch: Sketch) -> None:
    for _ in sketch.some(1, 5):
        sketch.goal("GoodGoalMulti", largest=1.5)
    for _ in sketch.some(0, 2):
        sketch.goal()
    for _ in sketch.some(0, 2):
        sketch.wall((sketch.between(2, 10), sketch.between(1, 5), 1))
    sketch.plan.t = 500


def two_bays(sketch: Sketch) -> None:
    """A wall parts two rewards, which differ."""
    depth = sketch.between(5, 14)
    sketch.add("Wall", (sketch.between(0.5, 2), sketch.between(1, 5), 19), (0, 10.4))
    for side in sketch.rng.permutation([-1, 1]).tolist():
        name = sketch.any_of("GoodGoal", "GoodGoal", "BadGoal") if sketch.plan.items[1:] else "GoodGoal"
        sketch.goal(name, (side * sketch.between(3, 12), depth + sketch.between(0, 4)))
    sketch.agent((0, -sketch.between(3, 15)))


def red_goals(sketch: Sketch) -> None:
    sketch.meal()
    for _ in sketch.some(1, 10):
        sketch.goal("BadGoal")


def clutter(sketch: Sketch) -> None:
    for _ in sketch.some(1, 7):
        kind = sketch.any_of(*["Wall"] * 8, "Ramp", "LightBlock", "HeavyBlock", "LBlock", "UBlock", "CylinderTunnel")
        if kind == "Wall":
            sketch.wall((sketch.between(2, 16), sketch.between(1, 8), sketch.any_of(0.5, 1, sketch.between(1, 6))))
        else:
            size = sketch.between(2, 5), sketch.between(1, 4), sketch.between(2, 6)
            sketch.add(kind, size, colour=_PINK if kind == "Ramp" else None)
    sketch.meal()


def detour(sketch: Sketch) -> None:
    """Food behind a wall, or in a pen that is open on one side."""
    sketch.move_origin(10)
    width, depth, height, glass = sketch.between(4, 12), sketch.between(4, 8), sketch.between(1, 5), sketch.chance(0.6)
    sketch.wall((width + 1, height, 0.5), (0, -depth / 2 - 0.25), glass)
    for side in (-1, 1)[: len(sketch.some(0, 3))]:
        sketch.wall((0.5, height, depth), (side * (width / 2 + 0.25), 0), glass)
    sketch.meal((0, 0))


def rooms(sketch: Sketch) -> None:
    """Walls across the arena, each with a door, which a block may stand in."""
    for ahead in sketch.any_of([0], [0], [-7, 7]):
        door, half, height = sketch.between(-16, 16), sketch.between(1.5, 3.5), sketch.between(1, 6)
        glass = sketch.chance(0.3)
        for start, end in (-_MIDDLE, door - half), (door + half, _MIDDLE):
            sketch.wall((end - start, height, 1), ((start + end) / 2, ahead), glass)
        if sketch.chance(0.15):
            sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), (2 * half - 0.5, 2, 1), (door, ahead))
    sketch.meal()
    sketch.plan.t = 500


def corridors(sketch: Sketch) -> None:
    """Narrow arms that meet in the middle, with food at the end of one."""
    half, length, height = sketch.between(1.5, 4), sketch.between(8, 15), sketch.between(1, 5)
    glass = sketch.chance(0.15)
    for right, ahead in (-1, -1), (-1, 1), (1, -1), (1, 1):
        sketch.wall(
            (_MIDDLE - half, height, _MIDDLE - half),
            (right * (_MIDDLE + half) / 2, ahead * (_MIDDLE + half) / 2),
            glass,
        )
    ends = sketch.rng.permutation([(-length, 0), (length, 0), (0, length)]).tolist()
    for at in ends[: len(sketch.some(1, 2))]:
        sketch.meal(at, largest=2)
    if sketch.chance(0.4):
        sketch.goal("BadGoal", ends[2], largest=2)
    sketch.agent((0, -length))


def tunnel(sketch: Sketch) -> None:
    sketch.move_origin(8)
    size = sketch.between(3, 6), sketch.between(4, 7), sketch.between(3, 9)
    sketch.add(sketch.any_of("CylinderTunnel", "CylinderTunnelTransparent"), size, (0, 0))
    sketch.meal((0, 0), largest=1)


def zones(sketch: Sketch) -> None:
    """The food goes between the zones and the walls, so it may lie in neither."""
    sketch.move_origin(3)
    sketch.meal((0, 0))
    for _ in sketch.some(1, 4):
        x, z, size = sketch.between(2, 38), sketch.between(2, 38), (sketch.between(2, 18), 0, sketch.between(2, 10))
        if math.hypot(x - sketch.x, z - sketch.z) > math.hypot(*size) / 2 + 1:
            name = sketch.any_of("DeathZone", "DeathZone", "HotZone")
            sketch.plan.items.append(Item(name, [Vector3(x, 0, z)], sizes=[Vector3(*size)]))
    for _ in sketch.some(0, 2):
        sketch.goal("BadGoal")


def bridge(sketch: Sketch) -> None:
    """A strip of zone across the arena, with a way through or round it."""
    way, half, depth = sketch.between(-15, 15), sketch.between(2, 5), sketch.between(2, 10)
    name = sketch.any_of("DeathZone", "DeathZone", "HotZone")
    for start, end in (-_MIDDLE, way - half), (way + half, _MIDDLE):
        sketch.add(name, (end - start, 0, depth), ((start + end) / 2, 0))
    if name == "DeathZone" and sketch.chance(0.2):
        sketch.add("HotZone", (2 * half, 0, depth), (way, 0))
    sketch.meal((sketch.between(-17, 17), sketch.between(8, 17)))
    sketch.agent((sketch.between(-17, 17), -sketch.between(8, 18)))


def ramp(sketch: Sketch) -> None:
    """Food on a platform, with ramps up to it."""
    sketch.move_origin(13)
    width, height, length = sketch.between(3, 8), sketch.between(0.5, 2.5), sketch.between(3, 6)
    sketch.add("Wall", (width, height, width), (0, 0), colour=sketch.any_of(_BLUE, None))
    for turn in (0, 180, 90, 270)[: len(sketch.some(1, 4))]:
        away = (width + length) / 2
        at = away * math.sin(math.radians(turn)), away * math.cos(math.radians(turn))
        sketch.add("Ramp", (width, height, length), at, turn=turn, colour=_PINK)
    sketch.meal((0, 0), height)


def lookout(sketch: Sketch) -> None:
    """The agent starts on a platform that parts the arena, and cannot get back."""
    height = sketch.between(0.6, 2)
    sketch.add("Wall", (sketch.between(1, 3), height, SIDE), (0, 0), colour=_BLUE)
    for side in sketch.rng.permutation([-1, 1]).tolist()[: len(sketch.some(1, 2))]:
        name = sketch.any_of("GoodGoal", "BadGoal") if sketch.plan.items[1:] else "GoodGoal"
        sketch.goal(name, (side * sketch.between(4, 16), sketch.between(0, 16)))
    sketch.agent((0, -sketch.between(5, 18)), height)


def _paint_fence(sketch: Sketch) -> None:
    """Walls of any colour just inside the fence."""
    colour, height = RGB(*sketch.rng.integers(256, size=3).tolist()), sketch.between(2, 10)
    for x, z, rotation in (
        (_MIDDLE, 0.05, 0),
        (_MIDDLE, SIDE - 0.05, 0),
        (0.05, _MIDDLE, 90),
        (SIDE - 0.05, _MIDDLE, 90),
    ):
        sketch.plan.items.insert(
            0, Item("Wall", [Vector3(x, 0, z)], [rotation], [Vector3(SIDE, height, 0.1)], [colour])
        )


def _darken(sketch: Sketch) -> None:
    start, period = int(sketch.rng.integers(5, 40)), int(sketch.rng.integers(5, 40))
    toggles = [start + period * index for index in sketch.some(2, 6)]
    sketch.plan.blackouts = sketch.any_of([-period], toggles[: len(toggles) // 2 * 2])


Task = Callable[[Sketch], None]
_FOOD: list[Task] = [one_goal, one_goal, many_goals, many_goals, two_bays, red_goals]
_OBSTACLES: list[Task] = [clutter, clutter, detour, detour, rooms, corridors, tunnel]
_ZONES: list[Task] = [zones, zones, bridge]
_RAMPS: list[Task] = [ramp, ramp, lookout]
CURRICULA: dict[str, tuple[list[Task], float]] = {
    "food": (_FOOD, 0),
    "obstacles": (_OBSTACLES, 0),
    "zones": (_ZONES, 0),
    "ramps": (_RAMPS, 0),
    "blackouts": (_FOOD, 1),
    "curriculum": (_FOOD + _OBSTACLES + _ZONES + _RAMPS, 0.1),
}
"""Each one's tasks, and the share of its arenas that have blackouts."""


@functools.cache
def curriculum(name: str, seed: int = 0) -> list[ArenaPlan]:
    (tasks, dark_share), rng = CURRICULA[name], np.random.default_rng(seed)
    plans: list[ArenaPlan] = []
    while len(plans) < ARENAS:
        sketch, task = Sketch(rng), tasks[len(plans) % len(tasks)]
        task(sketch)
        if sketch.chance(0.1):
            _paint_fence(sketch)
        if sketch.chance(dark_share):
            _darken(sketch)
        sketch.plan.source = task.__name__
        if room_for(sketch.plan) <= MOST_PARTS:
            plans.append(sketch.plan)
    return plans
