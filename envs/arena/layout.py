"""Plans as arrays of one size, so that any of them runs in the same compiled code."""

import difflib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxcade.envs.arena.config import MAX_OBJECTS
from jaxcade.envs.arena.document import is_off
from jaxcade.envs.arena.kinds import AGENT, KINDS, NAMES, NOTHING, index_of
from jaxcade.envs.arena.plan import RANDOM, ArenaPlan, Item, UnsaidLimit
from jaxcade.envs.names import squash

MAX_PARTS = 1024
_FEWEST_PARTS, _FEWEST_BLACKOUTS = 16, 16
_HARMLESS_KEYS = {"skins", "triggerzoneid", "zonevisibility", "randomseed", "randallcolors", "randcolor"}


class Layout(NamedTuple):
    """Objects are in the order of spawning, with the agent last. Part 0 is the agent's."""

    count: Any
    kind: Any
    position: Any
    rotation: Any
    size: Any
    colour: Any
    owner: Any
    """For each part, the index of its object; -1 for a spare."""
    piece: Any
    t: Any
    pass_mark: Any
    blackouts: Any
    seed: Any
    """If not 0, every episode spawns alike."""


def stacked(plans: Sequence[ArenaPlan], time_rule: str, parts: int = 0) -> Layout:
    """With a row for each plan, and room for at least `parts`."""
    if not plans:
        raise ValueError("there is no arena to play")
    parts = max(parts, *map(room_for, plans))
    blackouts = _rounded_up(max(len(plan.blackouts) for plan in plans), _FEWEST_BLACKOUTS)
    return Layout(*map(np.stack, zip(*(_layout(plan, time_rule, parts, blackouts) for plan in plans), strict=True)))


def room_for(plan: ArenaPlan) -> int:
    """The parts that it needs, rounded up so that most arenas share a size. Refuses what is not simulated."""
    _check_keys(plan.others, plan.source)
    kinds = [(_kind_of(item), item.count) for item in plan.items]
    if sum(count for kind, count in kinds if kind == AGENT) > 1:
        source = [item.source for item in plan.items if _kind_of(item) == AGENT][-1]
        raise _error(source, "an arena has one Agent, and this one has several")
    parts = 1 + sum(len(KINDS[kind].pieces) * count for kind, count in kinds if kind > AGENT)
    if parts > MAX_PARTS or sum(count for _, count in kinds) > MAX_OBJECTS:
        limits = f"{MAX_OBJECTS} objects or {MAX_PARTS:,} parts (a tunnel has 5)"
        raise _error(plan.source, f"over the limit of {limits} in an arena")
    return _rounded_up(parts, _FEWEST_PARTS)


def _layout(plan: ArenaPlan, time_rule: str, parts: int, blackouts: int) -> Layout:
    copies = [(kind, item, copy) for item in plan.items if (kind := _kind_of(item)) for copy in range(item.count)]
    agent = next((each for each in copies if each[0] == AGENT), (AGENT, Item("Agent"), 0))
    objects = [each for each in copies if each[0] != AGENT] + [agent]
    pieces = [(index, piece) for index, (kind, _, _) in enumerate(objects) for piece in KINDS[kind].pieces]
    pieces.insert(0, pieces.pop())

    def padded(rows: list[Any], dtype: str, spare: int = 0, length: int = parts) -> np.ndarray:
        array = np.full((length, *np.shape(rows[:1])[1:]), spare, dtype)
        array[: len(rows)] = rows
        return array

    def asked(name: str, axes: str) -> list[Any]:
        given = [getattr(item, name)[copy : copy + 1] for _, item, copy in objects]
        return [[getattr(each[0], axis) if each else RANDOM for axis in axes] for each in given]

    colours = [
        colour if KINDS[kind].takes_colour and item.colors[copy:] else KINDS[kind].colour
        for colour, (kind, item, copy) in zip(asked("colors", "rgb"), objects, strict=True)
    ]
    return Layout(
        count=np.int32(len(objects)),
        kind=padded([kind for kind, _, _ in objects], "i"),
        position=padded(asked("positions", "xyz"), "f"),
        rotation=padded([[*item.rotations[copy:], RANDOM][0] for _, item, copy in objects], "f"),
        size=padded(asked("sizes", "xyz"), "f"),
        colour=padded(colours, "f"),
        owner=padded([owner for owner, _ in pieces], "i", -1),
        piece=padded([sum(piece, ()) for _, piece in pieces], "f"),
        t=np.int32(0 if isinstance(plan.t, UnsaidLimit) and time_rule == "current" else plan.t),
        pass_mark=np.float32(plan.pass_mark),
        blackouts=padded(list(plan.blackouts), "i", np.iinfo(np.int32).max, blackouts),
        seed=np.int32(_seed(plan)),
    )


def _kind_of(item: Item) -> int:
    if not (kind := index_of(item.name)):
        near = difflib.get_close_matches(item.name, NAMES, n=1, cutoff=0.85)
        advice = f"Did you mean {near[0]}?" if near else f"It has {', '.join(NAMES)}."
        raise _error(item.source, f"the JAX arena does not simulate {item.name[:60]!r}. {advice}")
    _check_keys(item.others, item.source)
    is_hidden = KINDS[kind].name == "DataZone" and is_off(item.others.get("zoneVisibility"))
    return NOTHING if is_hidden else kind


def _check_keys(others: dict[str, Any], source: str) -> None:
    for name, node in others.items():
        if squash(name) not in _HARMLESS_KEYS and not is_off(node):
            place = f"{source.rpartition(', line ')[0]}, line {node.start_mark.line + 1}"
            raise _error(place, f"the JAX arena does not simulate {name[:60]!r}; leave it out")


def _seed(plan: ArenaPlan) -> int:
    try:
        return int(plan.others["randomSeed"].value) % 2**31 if "randomSeed" in plan.others else 0
    except (TypeError, ValueError):
        raise _error(plan.source, "randomSeed must be a whole number") from None


def _rounded_up(count: int, fewest: int) -> int:
    return 2 ** math.ceil(math.log2(max(count, fewest)))


def _error(source: str, cause: str) -> ValueError:
    return ValueError(f"{source}: {cause}" if source else cause)
