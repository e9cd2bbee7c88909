"""Things that stand in the way, or hide the food."""

import math

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.tasks.sketch import MIDDLE, PINK, Sketch, towards


def clutter(sketch: Sketch) -> None:
    for _ in sketch.some(1, 7):
        kind = sketch.any_of(*["Wall"] * 8, "Ramp", "LightBlock", "HeavyBlock", "LBlock", "UBlock", "CylinderTunnel")
        if kind == "Wall":
            sketch.wall((sketch.between(2, 16), sketch.between(1, 8), sketch.any_of(0.5, 1, sketch.between(1, 6))))
        else:
            size = sketch.between(2, 5), sketch.between(1, 4), sketch.between(2, 6)
            sketch.add(kind, size, colour=PINK if kind == "Ramp" else None)
    sketch.meal()


def detour(sketch: Sketch) -> None:
    """Draws food behind a wall, or in a pen that is open on one side."""
    sketch.move_origin(10)
    width, depth, height, glass = sketch.between(4, 12), sketch.between(4, 8), sketch.between(1, 5), sketch.chance(0.6)
    sketch.wall((width + 1, height, 0.5), (0, -depth / 2 - 0.25), glass)
    for side in (-1, 1)[: len(sketch.some(0, 3))]:
        sketch.wall((0.5, height, depth), (side * (width / 2 + 0.25), 0), glass)
    sketch.meal((0, 0))


def rooms(sketch: Sketch) -> None:
    """Draws walls across the arena, each with a door, which a block may stand in."""
    for ahead in sketch.any_of([0], [0], [-7, 7]):
        door, half, height = sketch.between(-16, 16), sketch.between(1.5, 3.5), sketch.between(1, 6)
        glass = sketch.chance(0.3)
        for start, end in (-MIDDLE, door - half), (door + half, MIDDLE):
            sketch.wall((end - start, height, 1), ((start + end) / 2, ahead), glass)
        if sketch.chance(0.15):
            sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), (2 * half - 0.5, 2, 1), (door, ahead))
    sketch.meal()
    sketch.plan.t = 500


def corridors(sketch: Sketch) -> None:
    """Draws narrow arms that meet in the middle, with food at the end of one or two."""
    half, length, height = sketch.between(1.5, 4), sketch.between(8, 15), sketch.between(1, 5)
    glass = sketch.chance(0.15)
    for right, ahead in (-1, -1), (-1, 1), (1, -1), (1, 1):
        sketch.wall(
            (MIDDLE - half, height, MIDDLE - half),
            (right * (MIDDLE + half) / 2, ahead * (MIDDLE + half) / 2),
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


def maze(sketch: Sketch) -> None:
    """Draws a grid of cells, with just enough walls left out to join them all."""
    cells, height, glass = sketch.any_of(2, 3, 3, 4), sketch.between(1, 6), sketch.chance(0.2)
    side, groups = SIDE / cells, {(x, z): {(x, z)} for x in range(cells) for z in range(cells)}
    pairs = [(a, b) for a in groups for b in groups if a < b and math.dist(a, b) == 1]
    for a, b in (pairs[index] for index in sketch.rng.permutation(len(pairs))):
        if b in groups[a]:
            at = [(a[axis] + b[axis] + 1) * side / 2 - MIDDLE for axis in range(2)]
            sketch.wall((side - 0.5, height, 0.5) if a[0] == b[0] else (0.5, height, side - 0.5), at, glass)
        else:
            groups |= dict.fromkeys(joined := groups[a] | groups[b], joined)
    sketch.meal()
    sketch.plan.t = 500


def thicket(sketch: Sketch) -> None:
    """Draws many pillars, short walls or loose things."""
    kinds = sketch.any_of(["Wall"], ["Wall"], ["Wall", "WallTransparent"], ["LightBlock", "HeavyBlock", "Wall", "Ramp"])
    widest, height = sketch.between(2, 12), sketch.between(1, 8)
    for _ in sketch.some(5, 13):
        kind = sketch.any_of(*kinds)
        size = sketch.between(1, widest), sketch.between(0.7, height), sketch.between(0.5, 4)
        sketch.add(kind, size, colour=PINK if kind == "Ramp" else None)
    sketch.meal()
    sketch.plan.t = sketch.any_of(250, 500)


def radial_maze(sketch: Sketch) -> None:
    """Draws arms round a hub, with yellow food at the end of most."""
    arms, height, name = len(sketch.some(3, 8)), sketch.between(1, 5), sketch.any_of(*["Wall"] * 4, "WallTransparent")
    hub, reach, size = sketch.between(0.7 * arms, 8), sketch.between(12, 18), sketch.between(1, 2)
    sketch.turn_origin(sketch.any_of(0, 180 / arms))
    for arm in range(arms):
        sketch.line(name, (0, hub), (0, 29), height, sketch.between(0.5, 1.5))
        if not arm or sketch.chance(0.75):
            sketch.ball("GoodGoalMulti", size, towards(180 / arms, reach))
        sketch.turn_origin(360 / arms)
    sketch.ask_for_all()
    sketch.agent((0, 0))
    sketch.plan.t = 500


def t_maze(sketch: Sketch) -> None:
    """Draws narrow corridors, with the food round a corner or two."""
    half, height, ahead = sketch.between(1.5, 4), sketch.between(1, 6), sketch.between(-2, 10)
    name, reach = sketch.any_of(*["Wall"] * 4, "WallTransparent"), sketch.between(half + 6, MIDDLE)
    sketch.line(name, (-MIDDLE, ahead + 2 * half), (MIDDLE, ahead + 2 * half), height, 0.5)
    bends = reach < MIDDLE - 4
    for side in -1, 1:
        sketch.line(name, (side * half, -MIDDLE), (side * half, ahead - 0.25), height, 0.5)
        sketch.line(name, (side * half, ahead), (side * (reach if bends else MIDDLE), ahead), height, 0.5)
    for index, side in enumerate(sketch.rng.permutation([-1, 1]).tolist()[: len(sketch.some(1, 2))]):
        at = side * sketch.between(half + 3, 18), sketch.between(-16, ahead - 3) if bends else ahead + half
        sketch.goal("GoodGoalMulti" if index else sketch.any_of("GoodGoal", "GoodGoalMulti"), at, largest=2)
    sketch.agent((0, sketch.between(-18, ahead - 4)))
    sketch.plan.t = 500
