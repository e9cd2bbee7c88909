"""Ramps and platforms."""

import math

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.tasks.sketch import BLUE, MIDDLE, PINK, Sketch


def ramp(sketch: Sketch) -> None:
    """Draws food on a platform, with ramps up to it."""
    sketch.move_origin(13)
    width, height, length = sketch.between(3, 8), sketch.between(0.5, 2.5), sketch.between(3, 6)
    sketch.add("Wall", (width, height, width), (0, 0), colour=sketch.any_of(BLUE, None))
    for turn in (0, 180, 90, 270)[: len(sketch.some(1, 4))]:
        away = (width + length) / 2
        at = away * math.sin(math.radians(turn)), away * math.cos(math.radians(turn))
        sketch.add("Ramp", (width, height, length), at, turn=turn, colour=PINK)
    sketch.meal((0, 0), height)


def lookout(sketch: Sketch) -> None:
    """Draws a platform that parts the arena. The agent starts on it, and cannot get back once it has left."""
    height = sketch.between(0.6, 2)
    sketch.add("Wall", (sketch.between(1, 3), height, SIDE), (0, 0), colour=BLUE)
    for side in sketch.rng.permutation([-1, 1]).tolist()[: len(sketch.some(1, 2))]:
        name = sketch.any_of("GoodGoal", "BadGoal") if sketch.plan.items[1:] else "GoodGoal"
        sketch.goal(name, (side * sketch.between(4, 16), sketch.between(0, 16)))
    sketch.agent((0, -sketch.between(5, 18)), height)


def table(sketch: Sketch) -> None:
    """Draws food on a platform that has one ramp. There may be a second platform, with no food and perhaps no ramp."""
    height, tables = sketch.between(0.5, 3.5), len(sketch.some(1, 2))
    for index in range(tables):
        width, depth, ahead = sketch.between(2.5, 12), sketch.between(2.5, 8), sketch.between(-4, 15)
        right = sketch.between(7, 13) if tables > 1 else sketch.between(-13, 13)
        turn, slope = sketch.any_of(-1, -1, 1) if ahead < 6 else -1, min(width, sketch.between(2.5, 6))
        if sketch.chance(0.2):
            sketch.add("WallTransparent", (width, height, depth), (right, ahead))
        else:
            sketch.platform((width, height, depth), (right, ahead))
        top = right + sketch.between(-0.5, 0.5) * (width - slope), ahead + turn * depth / 2
        if not index or sketch.chance(0.7):
            sketch.ramp(slope, height, top, 90 - 90 * turn)
        if not index:
            sketch.meal((right + sketch.between(-0.3, 0.3) * width, ahead), height)
        sketch.turn_origin(180)


def walkway(sketch: Sketch) -> None:
    """Draws a raised way with a bend, which the agent climbs onto or starts on, perhaps over a death zone."""
    height, width, side = sketch.between(0.5, 3), sketch.between(2.5, 6), sketch.any_of(-1, 1)
    back, ahead, reach = sketch.between(0, 9), sketch.between(4, 16), sketch.between(3, 14)
    sketch.add("Wall", (width, height, back + ahead), (0, (ahead - back) / 2), colour=BLUE)
    sketch.add("Wall", (reach, height, width), (side * (width + reach) / 2, ahead - width / 2), colour=BLUE)
    sketch.meal((side * (width / 2 + reach - 1.5), ahead - width / 2), height, largest=2)
    if sketch.chance(0.6):
        sketch.ramp(width, height, (0, -back), 180)
    else:
        sketch.agent((0, 1 - back), height)
        if sketch.chance(0.6):
            sketch.add("DeathZone", (SIDE, 0, SIDE), (0, 0))


def terraces(sketch: Sketch) -> None:
    """Draws food on a platform that stands on another."""
    low, high, front = sketch.between(0.5, 2), sketch.between(0.5, 2), sketch.between(-6, 2)
    reach = sketch.any_of(MIDDLE, sketch.between(8, 15))
    sketch.platform((2 * reach, low, MIDDLE - front), (0, (MIDDLE + front) / 2))
    sketch.ramp(sketch.between(3, 7), low, (sketch.between(4 - reach, reach - 4), front), 180)
    right, width = sketch.between(4 - reach, reach - 4), sketch.between(3, 7)
    sketch.platform((width, high, 5), (right, 17), low)
    sketch.ramp(width, high, (right, 14.5), 180, y=low)
    sketch.meal((right, 17), low + high)
    sketch.plan.t = 500


def tower(sketch: Sketch) -> None:
    """Draws a tower on which the agent starts, and from which it must come down clear of anything red."""
    sketch.move_origin(8)
    height, width = sketch.between(1, 8), sketch.between(2, 8)
    sketch.platform((width, height, width), (0, 0))
    sketch.agent((0, 0), height)
    sketch.meal()
    for _ in sketch.some(0, 2):
        sketch.goal("BadGoal")
