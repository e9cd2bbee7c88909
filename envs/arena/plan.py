"""An arena as its file describes it, before anything is drawn at random."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

RANDOM = -1.0
"""This value marks a component as random. Any negative component is drawn anew in each episode."""


@dataclass
class Vector3:
    x: float = 0
    y: float = 0
    z: float = 0


@dataclass
class RGB:
    r: float = 0
    g: float = 0
    b: float = 0


@dataclass
class Operation:
    """An operation is what a zone or a button does. `vocabulary.py` has the names and their settings."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass
class Item:
    """An item lists objects of one kind.

    Its longest list says how many, and what a shorter one leaves out is random.
    """

    name: str
    positions: list[Vector3] = field(default_factory=list)
    rotations: list[float] = field(default_factory=list)
    sizes: list[Vector3] = field(default_factory=list)
    colors: list[RGB] = field(default_factory=list)
    others: dict[str, yaml.Node] = field(default_factory=dict, compare=False, repr=False)
    """This holds the keys that we do not know, as they were written."""
    source: str = field(default="", compare=False, repr=False)
    """The source names the file and the line, for error messages."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The settings are the values of the keys in `vocabulary.py`, such as `{"initialValues": [2.5]}`."""

    @property
    def count(self) -> int:
        return max(1, len(self.positions), len(self.rotations), len(self.sizes), len(self.colors))


class UnsaidLimit(int):
    """This type marks the `t` of a file that gives none, which means 1,000 steps in 2019 and no limit now."""


@dataclass
class ArenaPlan:
    t: int = UnsaidLimit(1000)
    """`t` is the time limit in steps, or 0 for none."""
    pass_mark: float = 0.0
    blackouts: list[int] = field(default_factory=list)
    """The blackouts are the steps at which the lights toggle, or [-n] for every n steps."""
    items: list[Item] = field(default_factory=list)
    others: dict[str, yaml.Node] = field(default_factory=dict, compare=False, repr=False)
    source: str = field(default="", compare=False, repr=False)
    then: "ArenaPlan | None" = None
    """The episode goes on in that arena once this one is passed."""

    @property
    def chain(self) -> list["ArenaPlan"]:
        """Returns this arena, followed by those that are merged with it."""
        plans = [self]
        while plans[-1].then:
            plans.append(plans[-1].then)
        return plans

    def to_yaml(self) -> str:
        """Returns a whole arena file with this one episode, in the spelling that every player reads."""
        return yaml.dump(_Config(dict(enumerate(self.chain))), Dumper=_Dumper, sort_keys=False)


def every_item(values: Iterable[Any]) -> Iterator[Item]:
    """Yields the items among some values, and those that their operations may spawn."""
    for value in values:
        if isinstance(value, Item):
            yield value
        if isinstance(value, Item | Operation | list):
            yield from every_item(value if isinstance(value, list) else value.settings.values())


def openings(plans: Iterable[ArenaPlan]) -> list[ArenaPlan]:
    """Returns the plans that an episode may start in, which are those that no other plan leads on to."""
    plans = list(plans)
    merged = {id(plan.then) for plan in plans}
    return [plan for plan in plans if id(plan) not in merged]


@dataclass
class _Config:
    arenas: dict[int, ArenaPlan]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, yaml.Node):
            return data
        if isinstance(data, Operation):
            return self.represent_mapping(f"!{data.name}", data.settings)
        if tag := _TAGS.get(type(data)):
            said = {name: value for name, value in vars(data).items() if name not in _UNWRITTEN}
            said |= getattr(data, "settings", {}) | ({"mergeNextArena": True} if getattr(data, "then", None) else {})
            said = {name: each for name, each in said.items() if each != [] and not isinstance(each, UnsaidLimit)}
            return self.represent_mapping(tag, said | getattr(data, "others", {}), isinstance(data, Vector3 | RGB))
        return super().represent_data(data.tolist() if hasattr(data, "tolist") else data)


_UNWRITTEN = "others", "source", "settings", "then"
_TAGS = {_Config: "!ArenaConfig", ArenaPlan: "!Arena", Item: "!Item", Vector3: "!Vector3", RGB: "!RGB"}
