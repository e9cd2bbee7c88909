"""Food that goes out of sight, or is out of sight from the start."""

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.tasks.choices import forced_choice
from jaxcade.envs.arena.tasks.sketch import BLUE, MIDDLE, PINK, Sketch


def falls_out_of_sight(sketch: Sketch) -> None:
    """Draws food that drops behind one of two screens. The agent must choose a side for good."""
    height, ahead, side = sketch.between(2.5, 4), sketch.between(3, 11), sketch.any_of(-1, 1)
    away = forced_choice(sketch, ahead)
    for right in -away, away:
        sketch.wall((sketch.between(4, 7), height, 0.5), (right, ahead), glass=0)
    sketch.goal(at=(side * away, ahead + 3), y=height + sketch.between(4, 10), largest=2)


def rolls_out_of_sight(sketch: Sketch) -> None:
    """Draws food that rolls behind one of two screens, and on to the fence and back."""
    height, ahead, side = sketch.between(2.5, 4), sketch.between(5, 12), sketch.any_of(-1, 1)
    gap = sketch.between(3, 6)
    for right in -1, 1:
        sketch.wall((MIDDLE - gap, height, 0.5), (right * (MIDDLE + gap) / 2, ahead), glass=0)
    sketch.goal("GoodGoalBounce", (0, ahead + 3), largest=2, turn=90 * side)
    sketch.add("Agent", (1, 1, 1), (0, -sketch.between(0, 15)))


def rolls_off_the_divide(sketch: Sketch) -> None:
    """Draws food that leaves the middle for one side, behind a screen. The agent must choose that side for good."""
    height, ahead, side = sketch.between(0.5, 1.5), sketch.between(2, 11), sketch.any_of(-1, 1)
    tall, gap, end = sketch.between(3, 6), sketch.between(3, 5), sketch.between(12, 16)
    sketch.add("Wall", (2, height, SIDE), (0, 0), colour=BLUE)
    for right in -1, 1:
        sketch.line("Wall", (right * gap, ahead), (right * end, ahead), tall, 0.5)
    if sketch.chance(0.5):
        sketch.goal("GoodGoalBounce", (0, ahead + 4), height, largest=2, turn=90 * side)
    else:
        rise = sketch.between(0.5, 1.5)
        sketch.add("Ramp", (3, rise, 2), (0, ahead + 4), height, 90 * side, PINK)
        sketch.goal(at=(0, ahead + 4), y=height + rise + sketch.between(0, 2), largest=2)
    sketch.viewer((0, -sketch.between(8, 19)), height)


def screens_fall(sketch: Sketch) -> None:
    """Draws screens that drop in front of the food and of an empty or a lesser place.

    The agent must choose a side for good.
    """
    ahead, width, height = sketch.between(0, 10), sketch.between(4, 7), sketch.between(2.5, 4)
    away, side, drop = forced_choice(sketch, ahead), sketch.any_of(-1, 1), sketch.between(2, 12)
    for right in -away, away:
        sketch.add("Wall", (width, height, 0.5), (right, ahead), drop)
    sketch.meal((side * away, ahead + 3), largest=2)
    if sketch.chance(0.3):
        sketch.ball("BadGoal", sketch.between(1, 2), (-side * away, ahead + 3))
    if sketch.chance(0.3):
        start = int(sketch.between(5, 15))
        sketch.plan.blackouts = [start, start + int(sketch.between(5, 40))]


def only_one_hiding_place(sketch: Sketch) -> None:
    """Draws food behind a screen, while the other side can be seen to be empty.

    The agent must choose a side for good.
    """
    ahead, height, side = sketch.between(0, 10), sketch.between(2.5, 5), sketch.any_of(-1, 1)
    away, width = forced_choice(sketch, ahead), sketch.between(4, 7)
    sketch.wall((width, height, 0.5), (side * away, ahead), glass=0)
    sketch.meal((side * (away + 0.5), ahead + 3), largest=2)
    decoys = ("WallTransparent", (width, height, 0.5)), ("Wall", (width, 0.3, 0.5)), ("Wall", (0.7, height, 0.5))
    if sketch.chance(0.7):
        name, size = sketch.any_of(*decoys)
        sketch.add(name, size, (-side * away, ahead))


def huts(sketch: Sketch) -> None:
    """Draws screens or huts that face away from the agent. The food is in one, and may be seen to fall into it."""
    count, height, walls = len(sketch.some(1, 4)), sketch.between(2, 6), sketch.any_of(1, 1, 3)
    half, ahead, full = sketch.between(1.8, min(6, 14 / count)), sketch.between(-2, 12), sketch.rng.integers(count)
    for index in range(count):
        right = (index - (count - 1) / 2) * (2 * half + 2.5)
        sketch.line("Wall", (right - half - 0.25, ahead), (right + half + 0.25, ahead), height, 0.5)
        for side in (-half, half)[: walls - 1]:
            sketch.line("Wall", (right + side, ahead + 0.25), (right + side, ahead + 4), height, 0.5)
        if index == full:
            sketch.meal((right, ahead + 2), sketch.any_of(0, height + sketch.between(2, 7)), largest=2)
    sketch.viewer((0, -sketch.between(10, 19)))


def pits(sketch: Sketch) -> None:
    """Draws food that drops into one of two pits in a raised floor. There is no way out of either."""
    height, ahead, half = sketch.between(1.2, 3), sketch.between(-4, 8), sketch.between(1.5, 4)
    away, back, colour = half + sketch.between(0.5, 4), sketch.between(14, 19), sketch.any_of(BLUE, None)
    for start, end in (-MIDDLE, ahead - half), (ahead + half, MIDDLE):
        sketch.add("Wall", (SIDE, height, end - start), (0, (start + end) / 2), colour=colour)
    for start, end in (-MIDDLE, -away - half), (half - away, away - half), (away + half, MIDDLE):
        sketch.add("Wall", (end - start, height, 2 * half), ((start + end) / 2, ahead), colour=colour)
    sketch.meal((sketch.any_of(-away, away), ahead), height + sketch.between(1, 6), largest=2)
    sketch.viewer((0, -back), height)
    sketch.plan.t = 150
