"""Barriers of wall, glass or zone, each with one way through: a gap, a block, a tunnel, a ramp or a bridge."""

from typing import NamedTuple, Self

from jaxcade.envs.arena.parts import SIDE
from jaxcade.envs.arena.tasks.sketch import MIDDLE, Sketch, towards


class _Barrier(NamedTuple):
    name: str
    height: float
    thickness: float

    @classmethod
    def drawn(cls, sketch: Sketch) -> Self:
        name = sketch.any_of(*["Wall"] * 3, *["WallTransparent"] * 4, *["DeathZone"] * 3, "HotZone")
        if name.endswith("Zone"):
            return cls(name, 0, sketch.between(1, 4))
        height = sketch.any_of(sketch.between(0.4, 1), sketch.between(1, 3), sketch.between(1, 3), sketch.between(3, 8))
        return cls(name, height, sketch.between(0.3, 1))

    def shut(self, sketch: Sketch, left: float, right: float, ahead: float) -> None:
        if right - left > 0.1:
            sketch.line(self.name, (left, ahead), (right, ahead), self.height, self.thickness)

    def with_a_way(self, sketch: Sketch, reach: float, ahead: float, side: int) -> None:
        """Adds the barrier from -`reach` to `reach`, with one way through it.

        The agent comes from behind it if `side` is -1, and from ahead of it if 1.
        """
        ways = ["gap", "gap", "bridge", "heat"] if self.name.endswith("Zone") else ["gap", "block", "block", "tunnel"]
        way = sketch.any_of(*ways, *["ramp"] * 2 * (0 < self.height <= 3))
        half = min(sketch.any_of(sketch.between(1.3, 2.5), sketch.between(1.5, 3.5), reach), reach, 5)
        middle = sketch.any_of(0, sketch.between(-1, 1), sketch.between(-1, 1), sketch.any_of(-1, 1)) * (reach - half)
        at, face, downhill = (middle, ahead), (middle, ahead + side * self.thickness / 2), 90 - 90 * side
        if way == "ramp":
            self.shut(sketch, -reach, reach, ahead)
            sketch.ramp(2 * half, self.height + sketch.between(0, 0.3), face, downhill, longest=4.5)
            return
        if way == "bridge":
            self.shut(sketch, -reach, reach, ahead)
            height = sketch.between(0.5, 1.5)
            sketch.platform((2 * half, height, self.thickness), at)
            sketch.ramp(2 * half, height, face, downhill, longest=4)
            return
        self.shut(sketch, -reach, middle - half, ahead)
        self.shut(sketch, middle + half, reach, ahead)
        if way == "heat":
            sketch.add("HotZone", (2 * half, 0, self.thickness), at)
        elif way == "tunnel":
            size = 2 * half, sketch.between(4, 8), sketch.between(2.5, 5)
            sketch.add(sketch.any_of("CylinderTunnel", "CylinderTunnelTransparent"), size, at)
        elif way == "block":
            size = 2 * half - sketch.between(0.2, 0.8), sketch.between(0.8, 3), sketch.between(0.5, 2)
            sketch.add(sketch.any_of("LightBlock", "HeavyBlock"), size, at)

    def pen(self, sketch: Sketch, half: float, side: int) -> None:
        """Adds a pen round the origin, with `half` free on each side of the origin, and the way in behind it."""
        for _ in range(3):
            sketch.turn_origin(90)
            self.shut(sketch, -half - self.thickness, half, -half - self.thickness / 2)
        sketch.turn_origin(90)
        self.shut(sketch, -half - self.thickness, -half, -half - self.thickness / 2)
        self.with_a_way(sketch, half, -half - self.thickness / 2, side)


def crossing(sketch: Sketch) -> None:
    """Draws an arena in which a barrier parts the agent from the food."""
    ahead = sketch.between(-7, 9)
    _Barrier.drawn(sketch).with_a_way(sketch, MIDDLE, ahead, -1)
    right = sketch.between(-17, 17)
    sketch.meal((right, sketch.between(ahead + 4.5, 18)))
    sketch.agent((sketch.any_of(right, sketch.between(-18, 18)), sketch.between(-19, ahead - 7)))


def zigzag(sketch: Sketch) -> None:
    """Draws barriers one behind another, which are open at opposite ends."""
    barrier, count, side = _Barrier.drawn(sketch), len(sketch.some(2, 4)), sketch.any_of(-1, 1)
    for place in range(count):
        end = side * (-1) ** place * sketch.between(-2, 16)
        ends = sorted([end, -side * (-1) ** place * MIDDLE])
        barrier.shut(sketch, ends[0], ends[1], SIDE * (place + 1) / (count + 1) - MIDDLE)
    sketch.meal((sketch.between(-17, 17), 17.5))
    sketch.agent((sketch.between(-17, 17), -18))
    sketch.plan.t = 500


def break_in(sketch: Sketch) -> None:
    """Draws an arena in which the food is in a pen."""
    barrier, half = _Barrier.drawn(sketch), sketch.between(2.5, 6)
    outside = half + barrier.thickness
    sketch.move_origin(min(outside + 7, MIDDLE))
    barrier.pen(sketch, half, -1)
    sketch.meal(sketch.any_place(half - 2), largest=2)
    if sketch.chance(0.5):
        sketch.add("Agent", (1, 1, 1), towards(way := sketch.any_of(0, 90, 180, 270), outside + 6), turn=way + 180)
    sketch.plan.t = sketch.any_of(250, 500)


def break_out(sketch: Sketch) -> None:
    """Draws an arena in which the agent is in a pen."""
    barrier, half = _Barrier.drawn(sketch), sketch.between(4, 8)
    outside = half + barrier.thickness
    sketch.move_origin(min(outside + 8, MIDDLE))
    barrier.pen(sketch, half, 1)
    sketch.meal(towards(sketch.any_of(0, 0, 90, 180, 270), outside + sketch.between(4, 6)))
    sketch.agent((sketch.between(1 - half, half - 1), sketch.between(5.5 - half, half - 1)))
    sketch.plan.t = sketch.any_of(250, 500)


def round_the_end(sketch: Sketch) -> None:
    """Draws food straight ahead, behind a straight or a bent barrier."""
    sketch.move_origin(16)
    barrier, bend = _Barrier.drawn(sketch), sketch.any_of(0, sketch.between(-50, 50))
    for side in -1, 1:
        start = side * barrier.thickness * 0.4 * bool(bend), 0
        end = towards(side * (90 - bend), sketch.between(2, 13), start)
        sketch.line(barrier.name, start, end, barrier.height, barrier.thickness)
    sketch.meal((0, barrier.thickness + sketch.between(2.5, 9)))
    sketch.viewer((0, -barrier.thickness - sketch.between(2, 11)))
