"""Settings that document and check themselves. The command line builds its flags from them."""

import copy
import difflib
import functools
import math
import numbers
import typing
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from jaxcade.networks.parts import hashable, is_users
from jaxcade.networks.types import LAST_SCHEDULED_STEP, Hyperparameters, Numeric


def setting(
    default: Any,
    help: str,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    choices: Collection[str] = (),
    or_object: bool = False,
    varies: bool = False,
) -> Any:
    """Declares a field of a `Settings` class. Both bounds are allowed values.

    With `or_object`, a user's own object, or its name as MODULE:NAME, may stand in for a choice.
    With `varies`, a schedule may stand in for the number: a function of the step, or its name.
    """
    rules = {"help": help, "low": low, "high": high, "choices": choices, "or_object": or_object, "varies": varies}
    return field(default=default, metadata=rules)


def redeclared(settings: type["Settings"], name: str, default: Any) -> Any:
    """Declares another class's field, with a default of its own."""
    return field(default=default, metadata=settings.declared()[name][1].metadata)


def progress(step: Numeric, steps: float) -> Numeric:
    """Returns a share that goes from 0 at the start to 1 after `steps`, for plain numbers and arrays alike."""
    steps = min(max(steps, 1e-9), LAST_SCHEDULED_STEP)
    return (step >= steps) + (step < steps) * step / steps


def too_new(file: object, version: object, newest: int) -> str:
    return f"{file} has format version {version!r}, and this release reads up to {newest}; upgrade jaxcade"


def suggestion(word: str, known: Iterable[str]) -> str:
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(known)}."


@dataclass(frozen=True, kw_only=True)
class Settings:
    UNUSED: ClassVar[tuple[str, ...]] = ()
    """These inherited settings would have no effect, and so cannot be given."""
    is_from_a_preset: ClassVar[bool] = False
    _varying: ClassVar[tuple[str, ...]] = ()
    _inputs: ClassVar[Mapping[str, Any]] = {}
    """These values stand in for some settings, and may be traced."""
    _replaced: ClassVar[Counter[str]] = Counter()
    """This counts how often `replace` has been given each name, on the way to these settings."""

    def __post_init__(self) -> None:
        for name, (kind, declared) in self.declared().items():
            value = getattr(self, name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, name, _checked(name, value, kind, declared.metadata))
        ours = {name for base in type(self).__mro__ if base.__module__.startswith("jaxcade.") for name in vars(base)}
        added = [name for name, (kind, _) in self.declared().items() if name not in ours and kind is not str]
        rules = {name: declared.metadata for name, (_, declared) in self.declared().items()}
        scheduled = [name for name in rules if rules[name]["varies"] and is_users(getattr(self, name))]
        object.__setattr__(self, "_varying", tuple(dict.fromkeys(added + scheduled)))
        for name in scheduled:
            self.largest(name)

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, tuple[type, Field]]:
        """Returns the type and declaration of each setting that a user may give as a flag or in a file."""
        hints = typing.get_type_hints(cls)
        given = [each for each in fields(cls) if "help" in each.metadata and each.name not in cls.UNUSED]
        return {each.name: (_kind_of(hints[each.name]), each) for each in given}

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
        """Returns a copy with some settings changed."""
        names = [each.name for each in fields(self) if each.name not in self.UNUSED]
        for name in changes:
            if name not in names:
                raise ValueError(f"there is no setting {name!r}. {suggestion(name, names)}")
        history = {"_replaced": self._replaced + Counter(changes.keys()), "is_from_a_preset": self.is_from_a_preset}
        return replace(self, **changes).unchecked(**history)

    def replaced_since(self, earlier: "Settings") -> Collection[str]:
        """Returns the names that were given to `replace` since `earlier`, even with the values that they had."""
        return self._replaced - earlier._replaced

    def unchecked(self, **changes: Any) -> Self:
        """Returns a changed copy as `replace` does, but without checks, for values that a script has set by hand."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    def with_inputs(self, floats: Mapping[str, Any]) -> Self:
        return self.unchecked(_inputs=floats)

    def hyperparameters_at(self, step: Numeric) -> Hyperparameters:
        """Returns the values at a step of all that varies: schedules, and the numbers of a user's subclass."""
        return {name: self.value_at(name, step) for name in (*self._varying, *self._inputs)}

    def variable_floats(self) -> dict[str, float]:
        """Returns the floats that compiled code can take as inputs. A zero is left out, as it is a switch."""
        names = [
            name for name, (kind, declared) in self.declared().items() if kind is float and declared.metadata["varies"]
        ]
        return {name: value for name in names if isinstance(value := getattr(self, name), float) and value}

    def value_at(self, name: str, step: Numeric) -> Any:
        if name in self._inputs:
            return self._inputs[name]
        return (
            _schedules().value_at(value, name, self.declared()[name][0], step)
            if is_users(value := getattr(self, name))
            else value
        )

    def largest(self, name: str) -> Any:
        value = getattr(self, name)
        return _schedules().largest(value, name, *self.declared()[name]) if is_users(value) else value


def _kind_of(hint: Any) -> type:
    """Returns the type that a setting's hint names, which for a union is its first."""
    return tuple if typing.get_origin(hint) is tuple else (typing.get_args(hint) or [hint])[0]


def _schedules() -> Any:
    from jaxcade.networks import schedules  # it loads JAX, which `--help` must not wait for

    return schedules


def _checked(name: str, value: Any, kind: type, rules: Mapping[str, Any]) -> Any:
    if kind is tuple:  # its own class knows what may be in it
        return value
    is_object = is_users(value) and not isinstance(value, numbers.Number | list | dict)
    if is_object and (rules["or_object"] or rules["varies"]):
        return hashable(value, name)
    if kind in (int, float):
        wanted = "a whole number" if kind is int else "a number"
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if not is_number or not -1e300 < value < 1e300 or (kind is int and value != int(value)):
            raise ValueError(f"{name} must be {wanted}, not {value!r}{'; it takes no schedule' * callable(value)}")
        low, high = rules["low"], rules["high"]
        if not low <= value <= high:
            bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
            raise ValueError(f"{name} must be {bounds}, not {kind(value):,}")
        return kind(value)
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be {'true or false' if kind is bool else 'text'}, not {value!r}")
    if rules["or_object"] and not rules["choices"]:
        raise ValueError(f"{name} names a part of your own as MODULE:NAME, not as {value!r}")
    if rules["choices"]:
        choice = str(value).lower()
        if choice not in rules["choices"]:
            raise ValueError(f"{name} cannot be {value!r}. {suggestion(choice, rules['choices'])}")
        return choice
    return value
