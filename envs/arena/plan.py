"""An arena as its file describes it, before anything is drawn at random."""

from dataclasses import dataclass, field
from typing import Any

import yaml

RANDOM = -1.0
"""Any negative component is drawn anew in each episode."""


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
class Item:
    """Objects of one kind. The longest list says how many, and what a shorter one leaves out is random."""

    name: str
    positions: list[Vector3] = field(default_factory=list)
    rotations: list[float] = field(default_factory=list)
    sizes: list[Vector3] = field(default_factory=list)
    colors: list[RGB] = field(default_factory=list)
    others: dict[str, yaml.Node] = field(default_factory=dict, compare=False, repr=False)
    """Keys of later players, kept as they were written."""
    source: str = field(default="", compare=False, repr=False)
    """The file and the line, for errors."""

    @property
    def count(self) -> int:
        return max(1, len(self.positions), len(self.rotations), len(self.sizes), len(self.colors))


class UnsaidLimit(int):
    """The `t` of a file that gives none: 1,000 steps in 2019, and no limit now."""


@dataclass
class ArenaPlan:
    t: int = UnsaidLimit(1000)
    """The time limit in steps; 0 for none."""
    pass_mark: float = 0.0
    blackouts: list[int] = field(default_factory=list)
    """The steps at which the lights toggle, or [-n] for every n steps."""
    items: list[Item] = field(default_factory=list)
    others: dict[str, yaml.Node] = field(default_factory=dict, compare=False, repr=False)
    source: str = field(default="", compare=False, repr=False)

    def to_yaml(self) -> str:
        """A whole config with this one arena, in the spelling that every player reads."""
        return yaml.dump(_Config({0: self}), Dumper=_Dumper, sort_keys=False)


@dataclass
class _Config:
    arenas: dict[int, ArenaPlan]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_data(self, data: Any) -> Any:
        if isinstance(data, yaml.Node):
            return data
        if tag := _TAGS.get(type(data)):
            said = {name: value for name, value in vars(data).items() if name not in ("others", "source")}
            said = {name: each for name, each in said.items() if each != [] and not isinstance(each, UnsaidLimit)}
            return self.represent_mapping(tag, said | getattr(data, "others", {}), isinstance(data, Vector3 | RGB))
        return super().represent_data(data.tolist() if hasattr(data, "tolist") else data)


_TAGS = {_Config: "!ArenaConfig", ArenaPlan: "!Arena", Item: "!Item", Vector3: "!Vector3", RGB: "!RGB"}
