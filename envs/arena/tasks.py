"""Each task draws one arena, and what it leaves out is random. They follow the testbed's categories, not its files."""

import math

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.plan import Item, Vector3
from jaxcade.envs.arena.sketch import BLUE, MIDDLE, PINK, Sketch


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
            sketch.add(kind, size, colour=PINK if kind == "Ramp" else None)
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
        for start, end in (-MIDDLE, door - half), (door + half, MIDDLE):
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
    for start, end in (-MIDDLE, way - half), (way + half, MIDDLE):
        sketch.add(name, (end - start, 0, depth), ((start + end) / 2, 0))
    if name == "DeathZone" and sketch.chance(0.2):
        sketch.add("HotZone", (2 * half, 0, depth), (way, 0))
    sketch.meal((sketch.between(-17, 17), sketch.between(8, 17)))
    sketch.agent((sketch.between(-17, 17), -sketch.between(8, 18)))


def ramp(sketch: Sketch) -> None:
    """Food on a platform, with ramps up to it."""
    sketch.move_origin(13)
    width, height, length = sketch.between(3, 8), sketch.between(0.5, 2.5), sketch.between(3, 6)
    sketch.add("Wall", (width, height, width), (0, 0), colour=sketch.any_of(BLUE, None))
    for turn in (0, 180, 90, 270)[: len(sketch.some(1, 4))]:
        away = (width + length) / 2
        at = away * math.sin(math.radians(turn)), away * math.cos(math.radians(turn))
        sketch.add("Ramp", (width, height, length), at, turn=turn, colour=PINK)
    sketch.meal((0, 0), height)


def lookout(sketch: Sketch) -> None:
    """The agent starts on a platform that parts the arena, and cannot get back."""
    height = sketch.between(0.6, 2)
    sketch.add("Wall", (sketch.between(1, 3), height, SIDE), (0, 0), colour=BLUE)
    for side in sketch.rng.permutation([-1, 1]).tolist()[: len(sketch.some(1, 2))]:
        name = sketch.any_of("GoodGoal", "BadGoal") if sketch.plan.items[1:] else "GoodGoal"
        sketch.goal(name, (side * sketch.between(4, 16), sketch.between(0, 16)))
    sketch.agent((0, -sketch.between(5, 18)), height)


def maze(sketch: Sketch) -> None:
    """A grid of cells, with just enough walls left out to join them all."""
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


def chase(sketch: Sketch) -> None:
    for name in ["GoodGoal"] if sketch.chance(0.6) else ["GoodGoalMulti" for _ in sketch.some(1, 3)]:
        sketch.goal(f"{name}Bounce")
    for _ in sketch.some(0, 3):
        sketch.goal("BadGoalBounce")


def falls_out_of_sight(sketch: Sketch) -> None:
    """Food drops behind one of two screens, and the agent must choose a side for good."""
    height, ahead, side = sketch.between(2.5, 4), sketch.between(3, 11), sketch.any_of(-1, 1)
    away = _forced_choice(sketch, ahead)
    for right in -away, away:
        sketch.wall((sketch.between(4, 7), height, 0.5), (right, ahead), glass=0)
    sketch.goal(at=(side * away, ahead + 3), y=height + sketch.between(4, 10), largest=2)


def rolls_out_of_sight(sketch: Sketch) -> None:
    """Food rolls behind one of two screens, and on to the fence and back."""
    height, ahead, side = sketch.between(2.5, 4), sketch.between(5, 12), sketch.any_of(-1, 1)
    gap = sketch.between(3, 6)
    for right in -1, 1:
        sketch.wall((MIDDLE - gap, height, 0.5), (right * (MIDDLE + gap) / 2, ahead), glass=0)
    sketch.goal("GoodGoalBounce", (0, ahead + 3), largest=2, turn=90 * side)
    sketch.add("Agent", (1, 1, 1), (0, -sketch.between(0, 15)))


def more_or_fewer(sketch: Sketch) -> None:
    """The agent must choose a side for good, and a pass takes all of the larger heap."""
    ahead, size = sketch.between(0, 10), sketch.any_of(1, 1, 1.5)
    away, counts = _forced_choice(sketch, ahead), sketch.rng.choice(6, 2, replace=False).tolist()
    for side, count in zip((-1, 1), counts, strict=True):
        for place in sketch.rng.choice(9, count, replace=False).tolist():
            at = side * away + (place % 3 - 1) * 2.2, ahead + place // 3 * 3
            sketch.add("GoodGoalMulti", (size,) * 3, at)
    sketch.plan.pass_mark = max(counts) * size - 1


def _forced_choice(sketch: Sketch, ahead: float) -> float:
    """Sets the agent on a platform that parts the arena. Returns how far aside things at `ahead` are still in view."""
    height, back = sketch.between(0.6, 1.5), sketch.between(15, 19)
    sketch.add("Wall", (sketch.between(1, 2), height, SIDE), (0, 0), colour=BLUE)
    sketch.add("Agent", (1, 1, 1), (0, -back), height)
    return sketch.between(5, max(5, 0.4 * (ahead + back)))


def blocked_pen(sketch: Sketch) -> None:
    """Food in a pen, whose door has a block in it."""
    sketch.move_origin(11)
    half, door, height, glass = sketch.between(4, 6), sketch.between(1.5, 2.5), sketch.between(1, 4), sketch.chance(0.7)
    sketch.wall((2 * half + 1, height, 0.5), (0, half + 0.25), glass)
    for side in -1, 1:
        sketch.wall((0.5, height, 2 * half), (side * (half + 0.25), 0), glass)
        sketch.wall((half + 0.5 - door, height, 0.5), (side * (half + 0.5 + door) / 2, -half - 0.25), glass)
    sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), (2 * door - 0.5, sketch.between(1, 2), 1), (0, -half - 0.25))
    sketch.meal((sketch.between(2 - half, half - 2), sketch.between(0, half - 2)), largest=2)
    sketch.agent((sketch.between(-4, 4), -half - sketch.between(2, 3)))


def pedestal(sketch: Sketch) -> None:
    """Food on a block, from which a push brings it down."""
    sketch.move_origin(8)
    width, height = sketch.between(0.6, 1.5), sketch.between(1.5, 4)
    sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), (width, height, width), (0, 0))
    sketch.meal((0, 0), height, largest=2)
