"""What a task draws an arena with."""

import math
from typing import Any

import numpy as np

from jaxcade.envs.arena.kinds import KINDS, index_of
from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.plan import RANDOM, RGB, ArenaPlan, Item, Vector3

_GREY, PINK, BLUE = RGB(153, 153, 153), RGB(255, 0, 255), RGB(0, 0, 255)
MIDDLE = SIDE / 2
Place = tuple[float, float]
"""A place is a distance to the right of the origin, and one ahead of it."""


class Sketch:
    """A sketch is an arena in the making. Places are given around an origin that faces any way."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.plan = rng, ArenaPlan(t=250, pass_mark=-0.9)
        self.wall_colour = _GREY if self.chance(0.6) else self.any_colour()
        self.x, self.z, self.degrees = MIDDLE, MIDDLE, 90.0 * int(rng.integers(4))

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def between(self, low: float, high: float) -> float:
        return round(self.rng.uniform(low, high), 2)

    def some(self, low: int, high: int) -> range:
        return range(self.rng.integers(low, high + 1))

    def any_of(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def any_colour(self) -> RGB:
        return RGB(*self.rng.integers(256, size=3).tolist())

    def any_place(self, reach: float = MIDDLE - 2) -> Place:
        return self.between(-reach, reach), self.between(-reach, reach)

    def move_origin(self, margin: float) -> None:
        self.x, self.z = self.between(margin, SIDE - margin), self.between(margin, SIDE - margin)
        self.degrees = self.between(0, 360)

    def turn_origin(self, degrees: float) -> None:
        self.degrees = (self.degrees + degrees) % 360

    def add(self, name: str, size: Any, at: Any = None, y: float = 0, turn: float = 0, colour: Any = None) -> None:
        """Adds an object to the plan. `at` is (right, ahead) of the origin, or None for anywhere."""
        x = z = rotation = RANDOM
        if at:
            cos, sin = math.cos(math.radians(self.degrees)), math.sin(math.radians(self.degrees))
            x, z = self.x + at[0] * cos + at[1] * sin, self.z + at[1] * cos - at[0] * sin
            rotation = (self.degrees + turn) % 360
        # The real player would paint food and blocks too, so that they looked like walls.
        colours = [colour or self.wall_colour] if KINDS[index_of(name)].took_colour_in_2019 else []
        self.plan.items.append(Item(name, [Vector3(x, y, z)], [rotation], [Vector3(*size)], colours))

    def ball(self, name: str, size: float, at: Any = None, y: float = 0, turn: float = 0) -> None:
        """Adds a goal without changing the pass mark."""
        self.add(name, (size,) * 3, at, y, turn)

    def goal(self, name: str = "GoodGoal", at: Any = None, y: float = 0, largest: float = 3, turn: float = 0) -> None:
        size = min(self.any_of(1, 1, 2, 2, self.between(0.5, 3)), largest)
        bounces = name.endswith("Bounce") or (not at and self.chance(0.1))
        self.ball(name.removesuffix("Bounce") + "Bounce" * bounces, size, at, y, turn)
        self.ask_for_all()

    def ask_for_all(self) -> None:
        """Sets the pass mark so that a pass takes all of the yellow food so far, and the largest green one."""
        worths = {
            kind: [item.sizes[0].x for item in self.plan.items if item.name.removesuffix("Bounce") == kind]
            for kind in ("GoodGoal", "GoodGoalMulti")
        }
        self.plan.pass_mark = sum(worths["GoodGoalMulti"]) + max(worths["GoodGoal"], default=0) - 1

    def meal(self, at: Any = None, y: float = 0, largest: float = 3) -> None:
        self.goal(self.any_of("GoodGoal", "GoodGoal", "GoodGoal", "GoodGoalMulti"), at, y, largest)

    def wall(self, size: Any, at: Any = None, glass: float = 0.25) -> None:
        self.add("WallTransparent" if self.chance(glass) else "Wall", size, at)

    def line(self, name: str, start: Place, end: Place, height: float, thickness: float) -> None:
        """Adds a wall or a zone from one place to another."""
        right, ahead = end[0] - start[0], end[1] - start[1]
        size, middle = (math.hypot(right, ahead), height, thickness), (start[0] + right / 2, start[1] + ahead / 2)
        self.add(name, size, middle, turn=math.degrees(math.atan2(-ahead, right)))

    def platform(self, size: Any, at: Place, y: float = 0) -> None:
        self.add("Wall", size, at, y, colour=self.any_of(BLUE, BLUE, None))

    def ramp(self, width: float, height: float, top: Place, downhill: float, longest: float = 7, y: float = 0) -> None:
        """Adds a ramp. `top` is the middle of its high edge, from which it falls towards `downhill` degrees."""
        length = min(max(height * self.between(1.3, 4), 2), longest)
        self.add("Ramp", (width, height, length), towards(downhill, length / 2, top), y, downhill, PINK)

    def viewer(self, at: Place, y: float = 0) -> None:
        """Adds an agent that faces ahead."""
        self.add("Agent", (1, 1, 1), at, y)

    def agent(self, at: Any, y: float = 0) -> None:
        self.add("Agent", (1, 1, 1), at, y, turn=self.any_of(0, self.between(0, 360)))


def towards(degrees: float, distance: float, start: Place = (0, 0)) -> Place:
    radians = math.radians(degrees)
    return start[0] + distance * math.sin(radians), start[1] + distance * math.cos(radians)
