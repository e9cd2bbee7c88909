"""Reads Animal-AI's arena files, in the 2019 and the current spelling."""

import difflib
import itertools
import os
from pathlib import Path
from typing import Any, Self

import yaml

from jaxcade.envs.arena.document import MAX_BYTES, Document, is_empty
from jaxcade.envs.arena.plan import RGB, ArenaPlan, Item, Operation, Vector3
from jaxcade.envs.arena.vocabulary import ITEM_SETTINGS, NEEDED, OPERATIONS
from jaxcade.envs.names import squash
from jaxcade.envs.spec import warn_once
from jaxcade.envs.text import decode

MAX_OBJECTS = 500
MAX_BLACKOUTS = 256
MAX_TIME_LIMIT = 1_000_000_000

_TOP_KEYS = ("arenas", "randomizeArenas", "showNotification", "canResetEpisode", "canChangePerspective")
_ARENA_KEYS = ("t", "timeLimit", "pass_mark", "passMark", "blackouts", "items", "randomSeed", "mergeNextArena")
_ITEM_KEYS = ("name", "positions", "rotations", "sizes", "colors", *ITEM_SETTINGS)


class ArenaConfig:
    """A config holds the arenas of one file.

    `arenas` maps each id to an `ArenaPlan`, with its `t`, `pass_mark`, `blackouts` and `items`.
    """

    def __init__(self, path: str | os.PathLike | None = None) -> None:
        self.arenas: dict[int, ArenaPlan] = {}
        if path is not None:
            with Path(path).expanduser().open("rb") as file:
                data = file.read(MAX_BYTES + 1)
            if len(data) > MAX_BYTES:
                raise ValueError(f"{path} is over the limit of {MAX_BYTES:,} bytes for an arena file")
            self.arenas = _arenas(Document(decode(data), str(path)))

    @classmethod
    def from_text(cls, text: str, name: str = "the arena text") -> Self:
        config = cls()
        config.arenas = _arenas(Document(text, name))
        return config


def _arenas(document: Document) -> dict[int, ArenaPlan]:
    if document.root is None:
        raise ValueError(f"{document.name}, line 1: it is empty, and needs `arenas`")
    listed = _fields(document, document.root, "an arena file", _TOP_KEYS).get("arenas")
    if listed is None or not listed.value:
        raise document.error(listed or document.root, "there is no arena under `arenas`")
    pairs = document.pairs(listed, "arenas").values()
    arenas = {document.whole_number(key, "an arena's id"): _arena(document, value) for key, value in pairs}
    for number, plan in arenas.items():
        if (merges := plan.others.pop("mergeNextArena", None)) and document.truth(merges, "mergeNextArena"):
            plan.then = arenas.get(number + 1)
            if not plan.then:
                warn_once(
                    f"{document.place(merges)}: there is no arena {number + 1} to merge with, so the episode ends"
                )
    return arenas


def _arena(document: Document, node: yaml.Node) -> ArenaPlan:
    fields = _fields(document, node, "an arena", _ARENA_KEYS)
    plan = ArenaPlan(source=document.place(node))
    for name in "t", "timeLimit":
        if limit := fields.pop(name, None):
            plan.t = document.whole_number(limit, name, MAX_TIME_LIMIT)
            if plan.t < 0:
                raise document.error(limit, f"{name} is {plan.t}; give a number of steps, or 0 for no limit")
    for name in "pass_mark", "passMark":
        if mark := fields.pop(name, None):
            plan.pass_mark = document.number(mark, name)
    if blackouts := fields.pop("blackouts", None):
        plan.blackouts = _blackouts(document, blackouts)
    objects = 0
    for entry in document.entries(fields.pop("items"), "items") if "items" in fields else ():
        plan.items.append(_item(document, entry))
        if (objects := objects + plan.items[-1].count) > MAX_OBJECTS:
            raise document.error(entry, f"over the limit of {MAX_OBJECTS} objects in an arena")
    plan.others = fields
    return plan


def _blackouts(document: Document, node: yaml.Node) -> list[int]:
    steps = [document.whole_number(each, "a blackout's step") for each in document.entries(node, "blackouts")]
    if len(steps) > MAX_BLACKOUTS:
        raise document.error(node, f"over the limit of {MAX_BLACKOUTS} blackout steps")
    if len(steps) > 1 and any(earlier >= later for earlier, later in itertools.pairwise([-1, *steps])):
        raise document.error(node, "blackouts must be rising steps, or one negative number for a period")
    return steps


def _item(document: Document, node: yaml.Node) -> Item:
    fields = _fields(document, node, "an item", _ITEM_KEYS)
    if "name" not in fields:
        raise document.error(node, "this item has no name")

    def entries(name: str) -> list[yaml.Node]:
        return document.entries(fields.pop(name), name) if name in fields else []

    name = fields.pop("name")
    return Item(
        document.text(name, "name"),
        [Vector3(**_components(document, each, "a position", "xyz")) for each in entries("positions")],
        [document.number(each, "a rotation") for each in entries("rotations")],
        [Vector3(**_components(document, each, "a size", "xyz")) for each in entries("sizes")],
        [RGB(**_components(document, each, "a colour", "rgb")) for each in entries("colors")],
        {key: value for key, value in fields.items() if key not in ITEM_SETTINGS},
        document.place(name),
        _settings(document, fields, ITEM_SETTINGS),
    )


def _operation(document: Document, node: yaml.Node) -> Operation:
    if not (name := {f"!{each.lower()}": each for each in OPERATIONS}.get(node.tag.lower())):
        raise document.error(node, f"an operation needs one of the tags !{', !'.join(OPERATIONS)}")
    forms = OPERATIONS[name]
    fields = _fields(document, node, name, tuple(forms)) if node.value else {}
    for key in fields.keys() - forms.keys():
        raise document.error(fields[key], f"{name} has no {key[:40]!r}; it has {', '.join(forms) or 'no keys'}")
    settings = _settings(document, fields, forms)
    for key in forms.keys() & set(NEEDED):
        if not settings.get(key):
            raise document.error(node, f"{name} needs `{key}`")
    weights = settings.get("operationWeights")
    if weights and (len(weights) != len(settings["operations"]) or min(weights) < 0):
        raise document.error(node, "operationWeights must have a weight of 0 or more for each operation")
    return Operation(name, settings)


def _settings(document: Document, fields: dict[str, yaml.Node], forms: dict[str, str]) -> dict[str, Any]:
    def read(node: yaml.Node, key: str, form: str) -> Any:
        if form.endswith("s"):
            entries = document.entries(node, key) if isinstance(node, yaml.SequenceNode) else [node]
            return [read(each, key, form[:-1]) for each in entries]
        plain: dict[str, Any] = {"word": document.text, "number": document.number, "count": document.whole_number}
        if reader := (plain | {"truth": document.truth}).get(form):
            return reader(node, key)
        if form in ("item", "operation"):
            return (_item if form == "item" else _operation)(document, node)
        kind, names = (Vector3, "xyz") if form == "vector" else (RGB, "rgb")
        return kind(**_components(document, node, key, names))

    return {key: read(node, key, forms[key]) for key, node in fields.items() if key in forms}


def _components(document: Document, node: yaml.Node, what: str, names: str) -> dict[str, float]:
    components = {}
    for name, (key, value) in document.pairs(node, what).items():
        if name.lower() not in set(names):
            raise document.error(key, f"{what} has {', '.join(names)}, as in {{{names[0]}: 1}}, and no {name[:40]!r}")
        components[name.lower()] = document.number(value, f"{name} of {what}")
    return components


def _fields(document: Document, node: yaml.Node, what: str, known: tuple[str, ...]) -> dict[str, Any]:
    """Returns a mapping's values by their key's proper spelling.

    A key that is near no known one is taken for a later player's, and is kept.
    """
    spellings = {squash(name): name for name in known} | {name.lower(): name for name in known}
    fields = {}
    for name, (key, value) in document.pairs(node, what).items():
        proper = spellings.get(name.lower()) or spellings.get(squash(name))
        if not proper and (near := difflib.get_close_matches(squash(name), spellings, n=1, cutoff=0.8)):
            raise document.error(key, f"{what} has no {name!r}. Did you mean {spellings[near[0]]}?")
        if (proper or name) in fields:
            raise document.error(key, f"{proper} is given twice, in two spellings")
        if not is_empty(value):
            fields[proper or name] = value
    return fields
