"""Death zones and hot zones."""

import math

from jaxcade.envs.arena.plan import Item, Vector3
from jaxcade.envs.arena.tasks.sketch import MIDDLE, Sketch


def zones(sketch: Sketch) -> None:
    """Draws food among death zones and hot zones, which are kept clear of the food."""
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
    """Draws a strip of zone across the arena, with a way through or round it."""
    way, half, depth = sketch.between(-15, 15), sketch.between(2, 5), sketch.between(2, 10)
    name = sketch.any_of("DeathZone", "DeathZone", "HotZone")
    for start, end in (-MIDDLE, way - half), (way + half, MIDDLE):
        sketch.add(name, (end - start, 0, depth), ((start + end) / 2, 0))
    if name == "DeathZone" and sketch.chance(0.2):
        sketch.add("HotZone", (2 * half, 0, depth), (way, 0))
    sketch.meal((sketch.between(-17, 17), sketch.between(8, 17)))
    sketch.agent((sketch.between(-17, 17), -sketch.between(8, 18)))


def minefield(sketch: Sketch) -> None:
    """Draws many small zones, of which none is under the food."""
    food, widest = sketch.any_place(), sketch.between(3, 9)
    sketch.meal(food)
    for _ in sketch.some(5, 13):
        at, size = sketch.any_place(), (sketch.between(1, widest), 0, sketch.between(1, widest))
        if math.dist(at, food) > math.hypot(*size) / 2 + 1:
            sketch.add(sketch.any_of(*["DeathZone"] * 3, "HotZone"), size, at, turn=sketch.any_of(0, 0, 45))


def causeway(sketch: Sketch) -> None:
    """Draws a narrow way between two death zones, with the food at its end."""
    way, half, depth = sketch.between(-12, 12), sketch.between(1.2, 4), sketch.between(8, 30)
    for start, end in (-MIDDLE, way - half), (way + half, MIDDLE):
        sketch.add("DeathZone", (end - start, 0, depth), ((start + end) / 2, 0))
    sketch.meal((sketch.any_of(way, sketch.between(-17, 17)), sketch.between(depth / 2 + 2, 18)))
    sketch.agent((sketch.any_of(way, sketch.between(-17, 17)), -sketch.between(depth / 2 + 2, 19)))


def hot_meal(sketch: Sketch) -> None:
    """Draws food that is worth a short way through a hot zone, in which the agent may start."""
    sketch.move_origin(5)
    side = sketch.between(4, 25)
    sketch.meal((0, 0))
    sketch.add("HotZone", (side, 0, side), sketch.any_place(side / 2))
    sketch.plan.pass_mark -= 1
