"""Settings that document and check themselves. The command line builds its flags from them."""

import difflib
import math
import numbers
import typing
from collections.abc import Collection, Iterable
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self


def setting(
    default: Any,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Collection[str] = (),
    or_object: bool = False,
) -> Any:
    """Declares a field of a `Settings` class. Both bounds are allowed values.

    With `or_object`, a user's own object, or its name as `module:Class`, may stand in for a choice.
    """
    rules = {"help": help, "low": low, "high": high, "choices": choices, "or_object": or_object}
    return field(default=default, metadata=rules)


def redeclared(settings: type["Settings"], name: str, default: Any) -> Any:
    """Another class's field, with a default of its own."""
    return field(default=default, metadata=settings.declared()[name][1].metadata)


def too_new(file: object, version: object, newest: int) -> str:
    return f"{file} has format version {version!r}, and this release reads up to {newest}; upgrade jaxcade"


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(known)}."


@dataclass(frozen=True, kw_only=True)
class Settings:
    def __post_init__(self) -> None:
        for name, (kind, declared) in self.declared().items():
            value = getattr(self, name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, name, _checked(name, value, kind, declared.metadata))

    @classmethod
    def declared(cls) -> dict[str, tuple[type, Field]]:
        """The type and declaration of each setting that a user may give as a flag or in a file."""
        hints = typing.get_type_hints(cls)
        return {
            each.name: ((typing.get_args(hints[each.name]) or [hints[each.name]])[0], each)
            for each in fields(cls)
            if "help" in each.metadata
        }

    @classmethod
    def check_each(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Checks values one by one, before the others that they must agree with are known. Returns them tidied."""
        declared = cls.declared()
        return {name: _checked(name, values[name], declared[name][0], declared[name][1].metadata) for name in values}

    @classmethod
    def check_kind(cls, settings: Any) -> None:
        if settings is not None and not isinstance(settings, cls):
            raise TypeError(f"settings must be {cls.__name__}, not {type(settings).__name__}")

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared()}

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed."""
        names = [each.name for each in fields(self)]
        for name in changes:
            if name not in names:
                raise ValueError(f"there is no setting {name!r}. {suggestion(name, names)}")
        return replace(self, **changes)


def _checked(name: str, value: Any, kind: type, rules: typing.Mapping[str, Any]) -> Any:
    if kind in (int, float):
        wanted = "a whole number" if kind is int else "a number"
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or not -1e300 < value < 1e300 or (kind is int and value != int(value)):
            raise ValueError(f"{name} must be {wanted}, not {value!r}")
        low, high = rules["low"], rules["high"]
        if not low <= value <= high:
            bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise ValueError(f"{name} must be {bounds}, not {kind(value):,}")
        return kind(value)
    if callable(value) and rules["or_object"]:
        return value
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be {'true or false' if kind is bool else 'text'}, not {value!r}")
    if rules["choices"] and not (rules["or_object"] and ":" in str(value)):
        choice = str(value).lower()
        if choice not in rules["choices"]:
            raise ValueError(f"{name} cannot be {value!r}. {suggestion(choice, rules['choices'])}")
        return choice
    return value
