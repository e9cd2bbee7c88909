"""What an item's later keys mean for the goals that change, and for signs, spawners and buttons."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

from jaxcade.envs.arena.kinds import BUTTON, CELL, KINDS, PAINT, index_of
from jaxcade.envs.arena.plan import Item, Operation, Vector3
from jaxcade.envs.arena.symbols import cells_of
from jaxcade.envs.arena.things import ANCHOR, ANYWHERE, NEVER, POOL, Cues, Thing, setting, ticks

CHANGES = {"DecayGoal": (2.5, 0, 150, 0.005), "RipenGoal": (0, 2.5, 150, 0.005)}
CHANGES |= {"GrowGoal": (0.5, 5, 250, 0.01), "ShrinkGoal": (2.5, 0.5, 250, 0.01)}
"""Each entry holds the defaults for a goal that changes, which apply where a file does not say.

They are the first value, the last, the ticks before it changes, and the change in a tick.
"""


def let_change(thing: Thing, item: Item, copy: int, usual: tuple[float, ...]) -> None:
    keys = "initialValues", "finalValues", "delays", "changeRates"
    first, last, delay, rate = (setting(item, key, copy, each) for key, each in zip(keys, usual, strict=True))
    first, last = (min(max(each, 0), 5) for each in (first, last))
    if KINDS[thing.kind].ripens and (last - first) * (usual[1] - usual[0]) < 0:
        last = first
    thing.cues = replace(thing.cues or Cues(), first=first, last=last, delay=delay, rate=abs(rate) or 1e-12)
    thing.size = (max(first, last) if KINDS[thing.kind].ripens else first,) * 3


def _fixed(kind: int, at: tuple[float, float, float], size: Any, colour: Any = None, **cues: Any) -> Thing:
    return Thing(kind, (ANCHOR + at[0], at[1], ANCHOR + at[2]), 0, size, colour, Cues(**cues))


def _cells(sign: Thing, item: Item, copy: int) -> Iterator[Thing]:
    """Yields the cells of a sign, which faces +x. Cells that are alike and side by side are one thing."""
    sign.size = tuple(1 if each < 0 else min(max(each, 0.5), 2.5) for each in sign.size)
    rows = cells_of(setting(item, "symbolNames", copy, "default"))
    cell = 1.6 * min(sign.size[1:]) / max(len(rows), len(rows[0]))
    for row, cells in enumerate(rows):
        for mark, run in itertools.groupby(enumerate(cells), lambda each: (each[1], each[0] * (each[1] == "*"))):
            columns = [column for column, _ in run]
            across = cell * ((columns[0] + columns[-1] + 1 - len(cells)) / 2)
            at = 0.16 * sign.size[0], sign.size[1] + cell * (len(rows) / 2 - row - 1), across
            if colour := {"0": (0, 0, 0), "1": (255, 255, 255), "*": ANYWHERE}.get(mark[0]):
                yield _fixed(CELL, at, (0.02, cell, cell * len(columns)), colour)


def _fruit(item: Item, copy: int, places: list[Any], start: float, gap: float, **cues: Any) -> Iterator[Thing]:
    """Yields a spawner's fruit. It goes round its `places`, and passes over one whose last fruit is still there."""
    count, gap_ticks = setting(item, "spawnCounts", copy, -1), max(ticks(gap), 1)
    count = NEVER if count < 0 else count
    colour = astuple(given) if (given := setting(item, "spawnColors", copy, None)) else None
    for turn, at in enumerate(places[:count]):
        times = {"appears": ticks(start) + turn * gap_ticks, "every": POOL * gap_ticks}
        size, kind = (cues["first"],) * 3, index_of("GoodGoalMulti")
        yield _fixed(kind, at, size, colour, **times, times=-(-(count - turn) // POOL), **cues)


def _tree(tree: Thing, item: Item, copy: int) -> Iterator[Thing]:
    yield _fixed(PAINT, (0, 3.3, 0), (4.8, 2.5, 4.8), (80, 140, 35))
    yield _fixed(PAINT, (0, 2.3, 0), (2.6, 4.2, 2.6), (70, 125, 30))
    first, last = (min(max(setting(item, key, copy, usual), 0.2), 3) for key, usual in _FRUIT_SIZES.items())
    ripening = max(ticks(setting(item, "ripenTimes", copy, 4)), 1)
    places = [(2.1 * math.cos(2.4 * turn), 2.2, 2.1 * math.sin(2.4 * turn)) for turn in range(POOL)]
    times = setting(item, "delays", copy, 0), setting(item, "timesBetweenSpawns", copy, 4)
    rate = abs(last - first) / ripening or 1e-12
    yield from _fruit(item, copy, places, *times, hangs=ripening, first=first, last=last, rate=rate)


def _dispenser(dispenser: Thing, item: Item, copy: int) -> Iterator[Thing]:
    """Yields the fruit of a dispenser, whose door faces +x and takes a second to open."""
    size = min(max(setting(item, "finalValues", copy, 1), 0.2), 1)
    start = max(setting(item, "delays", copy, 0), setting(item, "doorDelays", copy, 10) + 1)
    gap = max(setting(item, "timesBetweenSpawns", copy, 1.5), setting(item, "timesBetweenDoorOpens", copy, -1), 0.2)
    places = [(1.5 + turn // 3 * 1.05, 0.3, (0, 1.05, -1.05)[turn % 3]) for turn in range(POOL)]
    yield from _fruit(item, copy, places, start, gap, first=size, last=size)


def _button(pillar: Thing, item: Item, copy: int) -> Iterator[Thing]:
    yield _fixed(BUTTON, (0.35, 0.7, 0), (0.15, 0.33, 0.33))


def rewards_of(button: Item) -> list[Operation]:
    """Converts the older keys that say what a button spawns, such as `rewardNames`, into operations."""
    given = button.settings
    if not (names := given.get("rewardNames")):
        return []
    at = place if (place := given.get("rewardSpawnPos", Vector3())) != Vector3() else Vector3(*ANYWHERE)
    size = given.get("spawnedRewardSize", Vector3(1, 1, 1))
    choices = []
    for index, name in enumerate(names):
        item = Item(name, [at], sizes=[size], source=button.source)
        spawn = Operation("toggleObject", {"spawnable": item, "spawnAndForget": True})
        limit = setting(button, "maxRewardCounts", index, -1)
        choices.append(Operation("limitedInvocationsOperation", {"operation": spawn, "maxInvocations": limit}))
    weights = [max(setting(button, "rewardWeights", index, 1), 0) for index in range(len(names))]
    chance = min(max(given.get("spawnProbability", 1), 0), 1)
    shares = [chance * each / (sum(weights) or 1) for each in weights]
    operations = {"operations": [*choices, Operation("noneOperation")], "operationWeights": [*shares, 1 - chance]}
    return [Operation("operationFromList", operations)]


BUTTON_SECONDS = {"moveDurations": 0.1, "resetDurations": 1.0}
_FRUIT_SIZES = {"initialValues": 0.2, "finalValues": 1.0}
FITTINGS = {
    "SignBoard": _cells,
    "SpawnerTree": _tree,
    "SpawnerDispenserTall": _dispenser,
    "SpawnerContainerShort": _dispenser,
    "SpawnerButton": _button,
}
