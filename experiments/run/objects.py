"""How a run's files record a setting that is a Python object."""

import dataclasses
import pkgutil
import re
from collections.abc import Hashable
from contextlib import suppress

from jaxcade.experiments.run.fingerprints import fingerprint

_UNNAMED = "<object "
_MARK = re.compile(r" #\w+(?=>$)")
_PLAIN = (bool, int, float, str, type(None))


def import_name(value: object) -> str | None:
    """Returns the object's MODULE:NAME if that gives another process this very object, or else None."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if module and name and module not in ("__main__", "__mp_main__"):
        with suppress(AttributeError, ImportError, ValueError):
            if pkgutil.resolve_name(f"{module}:{name}") is value:
                return f"{module}:{name}"
    return None


def recorded(value: object) -> object:
    """Returns what `described` does, with a fingerprint for a function or an instance that cannot be imported."""
    text = described(value)
    return marked(str(text), fingerprint(value)) if is_unnamed(text) and not isinstance(value, str | type) else text


def marked(text: str, mark: str) -> str:
    return f"{text.removesuffix('>')} #{mark}>"


def described(value: object) -> object:
    """Returns a plain value as it is, and any other object as text."""
    if isinstance(value, tuple | list) and all(isinstance(each, str) for each in value):
        return list(value)
    return value if isinstance(value, _PLAIN) else import_name(value) or unnamed(value)


def unnamed(value: object) -> str:
    """Describes an object that cannot be imported. Nothing is ever built from this text."""
    if name := getattr(value, "__qualname__", None):
        return f"{_UNNAMED}{getattr(value, '__module__', '')}:{name.rpartition('.')[2]}>"
    return f"{_UNNAMED}{type(value).__module__}:{type(value).__name__}({_arguments(value)})>"


def is_unnamed(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_UNNAMED)


def agree(one: object, other: object) -> bool:
    """Returns whether two records may be of one setting.

    What could not be imported may since have moved to another module.
    """
    if is_unnamed(one) or is_unnamed(other):
        marks = {found[0] for each in (one, other) if (found := _MARK.search(str(each)))}  # an older record has none
        return _without_module(one) == _without_module(other) and len(marks) < 2
    return one == other


def _without_module(record: object) -> str:
    return re.sub(rf"^({_UNNAMED})?([\w.]*:)+|>$", "", _MARK.sub("", str(record)))


def _arguments(value: object) -> str:
    """Returns an immutable dataclass's plain fields as text, which tells it from others of its class."""
    if not (dataclasses.is_dataclass(value) and isinstance(value, Hashable)):
        return ""
    values = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return ", ".join(f"{name}={each!r}" for name, each in values.items() if each is not None and _is_plain(each))


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)
