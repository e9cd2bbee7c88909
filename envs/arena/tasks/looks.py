"""Changes to a finished sketch that leave its task as it is."""

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.plan import Item, Vector3
from jaxcade.envs.arena.tasks.sketch import MIDDLE, PINK, Sketch


def paint_fence(sketch: Sketch) -> None:
    """Adds walls of a random colour just inside the fence."""
    colour, height = sketch.any_colour(), sketch.between(2, 10)
    for x, z, rotation in (
        (MIDDLE, 0.05, 0),
        (MIDDLE, SIDE - 0.05, 0),
        (0.05, MIDDLE, 90),
        (SIDE - 0.05, MIDDLE, 90),
    ):
        sketch.plan.items.insert(
            0, Item("Wall", [Vector3(x, 0, z)], [rotation], [Vector3(SIDE, height, 0.1)], [colour])
        )


def paint_floor(sketch: Sketch) -> None:
    """Lays a thin wall of a random colour under everything, unless it would cover a zone."""
    items, thickness = sketch.plan.items, 0.1
    if any(item.name.endswith("Zone") for item in items):
        return
    if all(item.name != "Agent" for item in items):
        sketch.add("Agent", (1, 1, 1))
    for item in items:
        item.positions[0].y += thickness
    size = Vector3(SIDE, thickness, SIDE)
    items.insert(0, Item("Wall", [Vector3(MIDDLE, 0, MIDDLE)], [0], [size], [sketch.any_colour()]))


def repaint(sketch: Sketch) -> None:
    """Gives each wall, ramp and tunnel a colour of its own."""
    for item in sketch.plan.items:
        item.colors = [sketch.any_colour() for _ in item.colors]


def litter(sketch: Sketch) -> None:
    for _ in sketch.some(1, 3):
        kind = sketch.any_of("Wall", "Wall", "WallTransparent", "LightBlock", "LBlock", "UBlock", "Ramp", "BadGoal")
        size = sketch.between(0.5, 3), sketch.between(0.5, 4), sketch.between(0.5, 4)
        sketch.add(kind, size, colour=PINK if kind == "Ramp" else None)


def darken(sketch: Sketch) -> None:
    start, period = int(sketch.rng.integers(5, 40)), int(sketch.rng.integers(5, 40))
    toggles = [start + period * index for index in sketch.some(2, 6)]
    sketch.plan.blackouts = sketch.plan.blackouts or sketch.any_of([-period], toggles[: len(toggles) // 2 * 2])
