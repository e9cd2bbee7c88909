"""Command-line flags, built from settings classes."""

import argparse
from collections.abc import Mapping
from typing import Any, NoReturn

from jaxcade.experiments.commands.mistakes import fail
from jaxcade.networks.validation import Settings, suggestion


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        fail(f"{message}. See `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, unknown = super().parse_known_args(args, namespace)
        for word in unknown:
            if word.startswith("--"):
                flag = word.partition("=")[0]
                fail(f"there is no setting {flag}. {suggestion(flag, self._option_string_actions)}")
        return options, unknown


def add_flags(group: Any, settings: type[Settings], *, defaults: bool, skip: tuple[str, ...] = ()) -> None:
    """A flag that is not given stays out of the result, so that files and presets can fill it in."""
    for name, (kind, declared) in settings.declared().items():
        if name in skip:
            continue
        text, choices = declared.metadata["help"], declared.metadata["choices"]
        if choices:
            text += f" One of: {', '.join(choices)}."
        if defaults and declared.default is not None and kind is not bool:
            text += f" Default: {declared.default}."
        form: dict[str, Any] = {"metavar": {int: "N", float: "X"}.get(kind, "NAME" if choices else "TEXT")}
        if kind is bool:
            form = {"action": argparse.BooleanOptionalAction}
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **form)


def typed(given: Mapping[str, Any], settings: type[Settings]) -> dict[str, Any]:
    """Those of the given values that belong to `settings`, with text read as the type that it stands for."""
    declared = settings.declared()
    return {name: _read(value, declared[name][0]) for name, value in given.items() if name in declared}


def _read(value: Any, kind: type) -> Any:
    """What cannot be read is left for the settings to refuse by name."""
    if kind is str:
        return str(value) if type(value) is int else value
    if not isinstance(value, str):
        return value
    if kind is bool:
        return {"true": True, "false": False}.get(value.lower(), value)
    for number in int, float:
        try:
            return number(value)
        except ValueError:
            continue
    return value
