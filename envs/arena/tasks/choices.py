"""Choices between rewards, of which only the best is a pass."""

import math

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.tasks.sketch import BLUE, MIDDLE, PINK, Sketch, towards


def two_bays(sketch: Sketch) -> None:
    """Draws two rewards that differ, with a wall between them."""
    depth = sketch.between(5, 14)
    sketch.add("Wall", (sketch.between(0.5, 2), sketch.between(1, 5), 19), (0, 10.4))
    for side in sketch.rng.permutation([-1, 1]).tolist():
        name = sketch.any_of("GoodGoal", "GoodGoal", "BadGoal") if sketch.plan.items[1:] else "GoodGoal"
        sketch.goal(name, (side * sketch.between(3, 12), depth + sketch.between(0, 4)))
    sketch.agent((0, -sketch.between(3, 15)))


def largest(sketch: Sketch) -> None:
    """Draws green food of several sizes, ahead of the agent or anywhere."""
    back, is_ahead = sketch.between(5, 19), sketch.chance(0.7)
    angles = sketch.rng.permutation([-20, 0, 20]).tolist()
    for size, angle in zip(_unequal_sizes(sketch, len(sketch.some(2, 3))), angles, strict=False):
        at = towards(angle + sketch.between(-4, 4), sketch.between(8, back + 16), (0, -back))
        sketch.ball("GoodGoal", size, at if is_ahead else None)
    sketch.ask_for_all()
    sketch.viewer((0, -back))


def fork(sketch: Sketch) -> None:
    """Draws a Y-maze. One arm has the better reward, and the other a lesser one, a red one or none."""
    tip, spread, width = sketch.between(-8, 4), sketch.between(12, 35), sketch.between(5, 9)
    name = sketch.any_of("Wall", "Wall", "Wall", "WallTransparent")
    height, is_fenced, length = (
        sketch.between(1, 6),
        sketch.chance(0.5),
        (MIDDLE - tip) / math.cos(math.radians(spread)),
    )
    back = sketch.between(max(9 - tip, 5), 19)
    better, lesser = _unequal_sizes(sketch, 2)
    rewards = [
        (sketch.any_of("GoodGoal", "GoodGoal", "GoodGoalMulti"), better),
        sketch.any_of(("GoodGoal", lesser), ("GoodGoal", lesser), ("BadGoal", better), ("GoodGoalMulti", lesser), None),
    ]
    for side, reward in zip(sketch.rng.permutation([-1, 1]).tolist(), rewards, strict=True):
        for start in [(side * 0.3, tip), (side * (width + 3), tip)][: 1 + is_fenced]:
            sketch.line(name, start, towards(side * spread, length, start), height, 0.5)
        if is_fenced:
            sketch.line(name, (side * (width + 3), tip - 0.3), (side * 1.5, -MIDDLE), height, 0.5)
        if reward:
            at = towards(side * spread, sketch.between(1, min(length - 4, 18)), (side * (width + 3) / 2, tip))
            sketch.ball(reward[0], reward[1], at)
    sketch.ask_for_all()
    sketch.viewer((0, -back))
    sketch.plan.t = sketch.any_of(250, 500)


def out_of_reach(sketch: Sketch) -> None:
    """Draws large food that cannot be had, and smaller food that can."""
    sketch.move_origin(6)
    half, height = sketch.between(2.5, 5), sketch.between(1, 5)
    sketch.meal(largest=2)
    guard = sketch.any_of("Wall", "WallTransparent", "DeathZone")
    sketch.ball("GoodGoal", sketch.between(1, 4), (0, 0), height * (guard == "Wall"))
    if guard == "WallTransparent":
        for _ in range(4):
            sketch.line(guard, (-half - 0.25, half), (half - 0.25, half), height, 0.5)
            sketch.turn_origin(90)
    else:
        sketch.add(guard, (2 * half, height * (guard == "Wall"), 2 * half), (0, 0))
    sketch.plan.items.reverse()  # so that the smaller finds a free place


def worth_the_wait(sketch: Sketch) -> None:
    """Draws green food that is at hand, and better food that is rolling down a raised slope."""
    sketch.turn_origin(sketch.between(-15, 15))
    side, ahead, length = sketch.any_of(-1, 1), sketch.between(2, 13), sketch.between(8, 22)
    height, rise, back = sketch.between(0.5, 3), length * sketch.between(0.07, 0.15), sketch.between(10, 18)
    sketch.wall((length, height, 3), (0, ahead))
    sketch.add("Ramp", (3, rise, length), (0, ahead), height, 90 * side, PINK)
    better, lesser = _unequal_sizes(sketch, 2)
    name = sketch.any_of("GoodGoalMulti", "GoodGoalMulti", "GoodGoal")
    sketch.ball(name, better, (side * (2 - length / 2), ahead), height + rise)
    sketch.ball("GoodGoal", lesser, (sketch.between(-3, 3), sketch.between(4 - back, ahead - 4)))
    sketch.ask_for_all()
    sketch.viewer((0, -back))
    sketch.plan.t = 500


def more_or_fewer(sketch: Sketch) -> None:
    """Draws two heaps of food. The agent must choose a side for good, and a pass takes all of the larger heap."""
    ahead, size = sketch.between(0, 10), sketch.any_of(1, 1, 1.5)
    away, counts = forced_choice(sketch, ahead), sketch.rng.choice(6, 2, replace=False).tolist()
    for side, count in zip((-1, 1), counts, strict=True):
        for place in sketch.rng.choice(9, count, replace=False).tolist():
            at = side * away + (place % 3 - 1) * 2.2, ahead + place // 3 * 3
            sketch.ball("GoodGoalMulti", size, at)
    sketch.plan.pass_mark = max(counts) * size - 1


def four_heaps(sketch: Sketch) -> None:
    """Draws two platforms that cross where the agent starts, with a heap of food in each quarter."""
    height, width, size = sketch.between(0.5, 1.5), sketch.between(1, 3), sketch.between(1, 1.5)
    sketch.add("Wall", (width, height, SIDE), (0, 0), colour=BLUE)
    for side in -1, 1:
        sketch.add("Wall", (MIDDLE - width / 2, height, width), (side * (MIDDLE + width / 2) / 2, 0), colour=BLUE)
    sketch.agent((0, 0), height)
    most, away = len(sketch.some(1, 5)), sketch.between(7, 14)
    for count in most, *sketch.rng.integers(most, size=3).tolist():
        for place in sketch.rng.choice(9, count, replace=False).tolist():
            sketch.ball("GoodGoalMulti", size, (away + (place % 3 - 1) * 2.5, away + (place // 3 - 1) * 2.5))
        sketch.turn_origin(90)
    sketch.plan.pass_mark = most * size - 1


def forced_choice(sketch: Sketch, ahead: float) -> float:
    """Sets the agent on a platform that parts the arena. Returns how far aside things at `ahead` are still in view."""
    height, back = sketch.between(0.5, 2), sketch.between(15, 19)
    if sketch.chance(0.6):
        sketch.add("Wall", (sketch.between(1, 2), height, SIDE), (0, 0), colour=BLUE)
    else:
        front = sketch.between(2, 6) - back
        sketch.add("Wall", (sketch.between(2, 6), height, front + MIDDLE), (0, (front - MIDDLE) / 2), colour=BLUE)
        divider = sketch.any_of("Wall", "WallTransparent")
        sketch.line(divider, (0, front), (0, MIDDLE), sketch.between(0.5, 5), sketch.between(0.2, 1))
    sketch.viewer((0, -back), height)
    sketch.plan.t = 150  # little is learned after a wrong choice
    return sketch.between(5, max(5, 0.45 * (ahead + back)))


def _unequal_sizes(sketch: Sketch, count: int) -> list[float]:
    """Returns random sizes of food. The largest is first, and any other is too small to pass."""
    size = sketch.between(1.5, 4)
    return [size, *(sketch.between(0.5, size - 1) for _ in range(count - 1))]
