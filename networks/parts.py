"""Users' own parts, which a setting holds as an object, a class or the text MODULE:NAME."""

import dataclasses
import functools
import pkgutil
from collections.abc import Hashable

from jaxcade.networks.types import Numeric, Part

_FIELDS = "__dataclass_fields__"
STAGES = "from:"


@dataclasses.dataclass(frozen=True)
class Stages:
    """This schedule holds each value from a step on. It is written as `from:0=8,400000=3`."""

    stages: tuple[tuple[float, float], ...]

    @classmethod
    def of(cls, text: str) -> "Stages":
        try:
            pairs = (each.split("=") for each in text.removeprefix(STAGES).split(","))
            return cls(tuple(sorted((float(step), float(value)) for step, value in pairs)))
        except ValueError:
            raise ValueError(f"a schedule in stages is written as from:0=8,400000=3, not as {text}") from None

    def __call__(self, step: Numeric) -> Numeric:
        value: Numeric = self.stages[0][1]
        for start, later in self.stages[1:]:
            value = value * (step < start) + later * (step >= start)
        return value


def is_users(part: Part) -> bool:
    """Returns whether a part is a user's own, as opposed to nothing, a number, or the name of one of ours."""
    return ":" in part if isinstance(part, str) else not isinstance(part, int | float | None)


def users_network_parts(settings: object) -> dict[str, Part]:
    """Returns the parts of a network that are a user's own, by the name of their setting."""
    return {name: part for name in ("network", "torso", "head") if is_users(part := getattr(settings, name, None))}


def name_of(part: Part) -> str:
    if isinstance(part, str):
        return part
    named = part if hasattr(part, "__qualname__") else type(part)
    return f"{named.__module__}:{named.__qualname__}"


def resolve(part: Part, setting: str, *needs: str) -> Part:
    """Returns the object that a part stands for, which must have the attributes in `needs`.

    A class is built, once, with no arguments.
    """
    try:
        found = _built(hashable(part, setting))
    except (AttributeError, ImportError, TypeError) as error:
        raise ValueError(f"cannot build the {setting} {name_of(part)}: {error}") from error
    if lacking := [name for name in needs if not hasattr(found, name)]:
        raise ValueError(f"{name_of(part)} cannot be the {setting}: it lacks {', '.join(lacking)}")
    return hashable(found, setting)


def hashable(part: Part, setting: str) -> Part:
    """Returns the part, or raises ValueError if it cannot be hashed or told from others of its class.

    Compiled code is looked up by the parts that it was made for.
    """
    try:
        hash(part)
    except TypeError as error:
        advice = "make it a frozen dataclass, with tuples in place of lists"
        raise ValueError(f"the {setting} {name_of(part)} cannot be hashed; {advice}") from error
    kind = type(part)
    if (
        dataclasses.is_dataclass(kind)
        and kind.__eq__ is not object.__eq__
        and not {"__eq__", _FIELDS} & set(vars(kind))
    ):
        cached = {name for name in dir(kind) if isinstance(getattr(kind, name, None), functools.cached_property)}
        if unseen := sorted(vars(part).keys() - getattr(kind, _FIELDS).keys() - cached):
            advice = f"make it a frozen dataclass, with {' and '.join(unseen)} among its fields"
            raise ValueError(f"the {setting} {name_of(part)} would pass for any other of its class; {advice}")
    return part


@functools.cache
def _built(part: Hashable) -> Part:
    """Imports and builds a part once, so that all who ask get one object and share the code compiled for it."""
    if isinstance(part, str) and part.startswith(STAGES):
        return Stages.of(part)
    found = pkgutil.resolve_name(part) if isinstance(part, str) else part
    return found() if isinstance(found, type) else found
