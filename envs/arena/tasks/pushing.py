"""Food that takes a push."""

from jaxcade.envs.arena.tasks.sketch import Sketch


def blocked_pen(sketch: Sketch) -> None:
    """Draws food in a pen, whose door has a block in it."""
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
    """Draws food on a block, from which a push brings it down."""
    sketch.move_origin(8)
    width, height = sketch.between(0.6, 1.5), sketch.between(1.5, 4)
    sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), (width, height, width), (0, 0))
    sketch.meal((0, 0), height, largest=2)


def heap_of_blocks(sketch: Sketch) -> None:
    """Draws blocks that stand close round the food."""
    sketch.move_origin(8)
    half, height = sketch.between(1.5, 3), sketch.between(0.5, 3)
    name, thickness = sketch.any_of("LightBlock", "HeavyBlock"), sketch.between(0.6, 2)
    sketch.meal((0, 0), largest=2)
    for _ in range(4):
        sketch.add(name, (2 * half, height, thickness), (0, half + thickness / 2))
        sketch.turn_origin(90)
