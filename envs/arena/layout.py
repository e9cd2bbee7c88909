"""Plans as arrays of one size, so that any of them runs in the same compiled code."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcade.envs.arena.cast import Cast
from jaxcade.envs.arena.config import MAX_OBJECTS
from jaxcade.envs.arena.document import is_off
from jaxcade.envs.arena.kinds import KINDS
from jaxcade.envs.arena.plan import ArenaPlan, UnsaidLimit, every_item
from jaxcade.envs.arena.script import Script
from jaxcade.envs.arena.things import Cues, Step, Thing
from jaxcade.envs.names import squash
from jaxcade.envs.spec import ArenaProtocol

MAX_PARTS = 1024
_FEWEST_PARTS, _FEWEST_BLACKOUTS, _FEWEST_STEPS = 16, 16, 8
_HARMLESS_KEYS = {"randomseed", "randallcolors", "randcolor"}


class Layout(NamedTuple):
    """A layout is a plan as arrays.

    Objects are in the order of spawning, with the agent last; part 0 is the agent's.
    """

    count: Any
    kind: Any
    position: Any
    rotation: Any
    size: Any
    colour: Any
    owner: Any
    """A part's owner is the index of its object, or -1 for a spare part."""
    piece: Any
    t: Any
    pass_mark: Any
    blackouts: Any
    seed: Any
    """If this seed is not 0, every episode spawns alike."""
    script: Script | None = None
    """The script is None unless some arena of the set needs one."""


def stacked(plans: Sequence[ArenaPlan], protocol: ArenaProtocol, parts: int = 0) -> Layout:
    """Builds a layout with a row for each plan, then one for each merged plan, and room for at least `parts`."""
    if not plans:
        raise ValueError("there is no arena to play")
    rows, following = list(plans), []
    for plan in rows:
        following.append(len(rows) if plan.then else -1)
        rows += [plan.then] if plan.then else []
    casts = list(map(_cast, rows))
    parts = max(parts, _rounded_up(max(map(_parts_in, casts)), _FEWEST_PARTS))
    blackouts = _rounded_up(max(len(plan.blackouts) for plan in rows), _FEWEST_BLACKOUTS)
    layouts = [_layout(plan, cast, protocol, parts, blackouts) for plan, cast in zip(rows, casts, strict=True)]
    if len(rows) > len(plans) or any(cast.is_scripted for cast in casts):
        steps = _rounded_up(max(len(cast.steps) for cast in casts), _FEWEST_STEPS)
        layouts = [_scripted(*each, steps) for each in zip(layouts, casts, following, strict=True)]
    return jax.tree.map(lambda *each: np.stack(each), *layouts)


def room_for(plan: ArenaPlan) -> int:
    """Returns how many parts a plan needs, rounded up so that most arenas share a size.

    It refuses what is not simulated.
    """
    return _rounded_up(max(_parts_in(_cast(each)) for each in plan.chain), _FEWEST_PARTS)


def check_keys(plan: ArenaPlan) -> None:
    """Refuses a plan with an unknown key, which may change the task and at which the real player would stop."""
    holders: list[Any] = [plan, *every_item(plan.items)]
    for each in holders:
        for name, node in each.others.items():
            if squash(name) not in _HARMLESS_KEYS and not is_off(node):
                place = f"{each.source.rpartition(', line ')[0]}, line {node.start_mark.line + 1}"
                raise _error(place, f"no Animal-AI player that we know has the key {name[:60]!r}; leave it out")


def _cast(plan: ArenaPlan) -> Cast:
    check_keys(plan)
    cast = Cast.of(plan, MAX_PARTS)
    if max(_parts_in(cast), len(cast.steps)) > MAX_PARTS or sum(item.count for item in plan.items) > MAX_OBJECTS:
        limits = f"{MAX_OBJECTS} objects, or {MAX_PARTS:,} operations or parts (a tunnel has 5)"
        raise _error(plan.source, f"over the limit of {limits} in an arena")
    return cast


def _parts_in(cast: Cast) -> int:
    return sum(len(KINDS[thing.kind].pieces) for thing in cast.things)


def _layout(plan: ArenaPlan, cast: Cast, protocol: ArenaProtocol, parts: int, blackouts: int) -> Layout:
    things = cast.things
    pieces = [(index, piece) for index, thing in enumerate(things) for piece in KINDS[thing.kind].pieces]
    pieces.insert(0, pieces.pop())

    def padded(rows: list[Any], dtype: str, spare: int = 0, length: int = parts) -> np.ndarray:
        array = np.full((length, *np.shape(rows[:1])[1:]), spare, dtype)
        array[: len(rows)] = rows
        return array

    def colour(thing: Thing) -> Any:
        kind = KINDS[thing.kind]
        is_painted = kind.takes_colour if protocol.physics == "current" or thing.cues else kind.took_colour_in_2019
        return thing.colour if is_painted and thing.colour else kind.colour

    return Layout(
        count=np.int32(len(things)),
        kind=padded([thing.kind for thing in things], "i"),
        position=padded([thing.position for thing in things], "f"),
        rotation=padded([thing.rotation for thing in things], "f"),
        size=padded([thing.size for thing in things], "f"),
        colour=padded(list(map(colour, things)), "f"),
        owner=padded([owner for owner, _ in pieces], "i", -1),
        piece=padded([sum(piece, ()) for _, piece in pieces], "f"),
        t=np.int32(0 if isinstance(plan.t, UnsaidLimit) and protocol.time_rule == "current" else plan.t),
        pass_mark=np.float32(plan.pass_mark),
        blackouts=padded(list(plan.blackouts), "i", np.iinfo(np.int32).max, blackouts),
        seed=np.int32(_seed(plan)),
    )


def _scripted(layout: Layout, cast: Cast, following: int, steps: int) -> Layout:
    def columns(rows: list[Any]) -> dict[str, Any]:
        dtypes: dict[Any, str] = {int: "i", float: "f", bool: "?"}
        return {
            each.name: np.array([getattr(row, each.name) for row in rows], dtypes[each.type])
            for each in fields(rows[0])
        }

    cues = columns([(owner >= 0 and cast.things[owner].cues) or Cues() for owner in layout.owner])
    cues["parent"] = np.where(cues["parent"] < 0, -1, (layout.owner == cues["parent"][:, None]).argmax(1)).astype("i")
    operations = columns(cast.steps + [Step(limit=0)] * (steps - len(cast.steps)))
    return layout._replace(script=Script(cues, operations, np.int32(cast.frozen_ticks), np.int32(following)))


def _seed(plan: ArenaPlan) -> int:
    try:
        return int(plan.others["randomSeed"].value) % 2**31 if "randomSeed" in plan.others else 0
    except (TypeError, ValueError):
        raise _error(plan.source, "randomSeed must be a whole number") from None


def _rounded_up(count: int, fewest: int) -> int:
    return 2 ** math.ceil(math.log2(max(count, fewest)))


def _error(source: str, cause: str) -> ValueError:
    return ValueError(f"{source}: {cause}" if source else cause)
