"""Food in the open."""

import math

from jaxcade.envs.arena.plan import Vector3
from jaxcade.envs.arena.tasks.sketch import MIDDLE, PINK, Sketch, towards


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


def red_goals(sketch: Sketch) -> None:
    sketch.meal()
    for _ in sketch.some(1, 10):
        sketch.goal("BadGoal")


def chase(sketch: Sketch) -> None:
    for name in ["GoodGoal"] if sketch.chance(0.6) else ["GoodGoalMulti" for _ in sketch.some(1, 3)]:
        sketch.goal(f"{name}Bounce")
    for _ in sketch.some(0, 3):
        sketch.goal("BadGoalBounce")


def crumb(sketch: Sketch) -> None:
    """Draws small food, often by the fence or in a corner."""
    size = sketch.between(0.5, 1)
    edge = MIDDLE - size / 2 - sketch.between(0, 1)
    at = sketch.any_of(None, (edge, edge), (edge, sketch.between(-edge, edge)))
    sketch.ball(sketch.any_of("GoodGoal", "GoodGoalMulti"), size, at)
    sketch.ask_for_all()


def feast(sketch: Sketch) -> None:
    """Draws much yellow food, and perhaps green or red goals that would cut the meal short."""
    size, name = sketch.between(0.5, 2), "GoodGoalMulti" + "Bounce" * sketch.chance(0.2)
    for _ in sketch.some(2, 10):
        sketch.ball(name, size)
    sketch.ask_for_all()
    for _ in sketch.some(0, 3):
        sketch.goal(sketch.any_of("GoodGoal", "BadGoal"), largest=2)
    sketch.plan.t = 500


def downhill(sketch: Sketch) -> None:
    """Draws food that drops onto a ramp, and rolls away."""
    sketch.move_origin(7)
    height = sketch.between(1, 5)
    sketch.add("Ramp", (sketch.between(2, 8), height, sketch.between(4, 10)), (0, 0), colour=PINK)
    sketch.meal((0, 0), height + sketch.between(0, 4))


def guarded(sketch: Sketch) -> None:
    """Draws red goals in an arc round the food."""
    sketch.move_origin(9)
    size, radius = sketch.between(1, 4), sketch.between(4, 7)
    apart = math.degrees((1.42 * size + sketch.between(0, 2)) / radius)
    sketch.meal((0, 0), largest=2)
    for place in sketch.some(2, max(2, min(12, int(360 / apart) - 1))):
        sketch.ball("BadGoal", size, towards(place * apart, radius))


def lights_out(sketch: Sketch) -> None:
    """Draws food that is in view at first, before it goes dark for a long time or for good."""
    sketch.turn_origin(sketch.between(-40, 40))
    back, ahead = sketch.between(3, 17), sketch.between(2, 14)
    sketch.viewer((0, -back))
    sketch.meal((sketch.between(-0.35, 0.35) * (back + ahead), ahead))
    at = sketch.between(-5, 5), (ahead - back) / 2
    if back + ahead > 12 and (obstacle := sketch.any_of("", "", "BadGoal", "DeathZone", "Wall")):
        sketch.add(obstacle, (sketch.between(1, 5), 0.5, sketch.between(1, 4)), at)
    start = int(sketch.between(3, 30))
    sketch.plan.blackouts = sketch.any_of([start], [start], [start, start + int(sketch.between(30, 100))])
