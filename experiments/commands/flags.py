"""Command-line flags, built from settings classes."""

import argparse
import os
import re
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NoReturn

from jaxcade.experiments.commands.mistakes import fail
from jaxcade.networks.validation import Settings, suggestion

_TRUTHS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        fail(f"{message}. See `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        options, unknown = super().parse_known_args(self.respelled(sys.argv[1:] if args is None else args), namespace)
        for word in unknown:
            if word.startswith("--"):
                flag = word.partition("=")[0]
                fail(f"there is no setting {flag}. {suggestion(flag, self._option_string_actions)}")
        return options, unknown

    def respelled(self, arguments: list[str]) -> list[str]:
        """Returns the arguments in the forms that argparse knows.

        On its own, argparse takes `-1e2` for a flag, and accepts no `true` or `false` after a switch.
        """
        words: list[str] = []
        for word in arguments:
            flag, _, value = word.partition("=")
            last = self._option_string_actions.get(words[-1]) if words else None
            if self._is_switch(flag) and value.lower() in _TRUTHS:
                word = _switched(flag, value)
            elif last and self._is_switch(words[-1]) and word.lower() in _TRUTHS and not os.path.exists(word):
                word = _switched(words.pop(), word)
            elif last and last.nargs is None and re.match(r"-\.?\d", word):
                word = f"{words.pop()}={word}"
            words.append(word)
        return words

    def _is_switch(self, flag: str) -> bool:
        return isinstance(self._option_string_actions.get(flag), argparse.BooleanOptionalAction)


def _switched(flag: str, truth: str) -> str:
    if _TRUTHS[truth.lower()]:
        return flag
    return flag.replace("--no-", "--", 1) if flag.startswith("--no-") else flag.replace("--", "--no-", 1)


def add_flags(group: Any, settings: type[Settings], *, defaults: bool, skip: tuple[str, ...] = ()) -> None:
    """Adds a flag for each setting.

    A flag that is not given stays out of the result, so that files and presets can fill it in.
    """
    for name, (kind, declared) in settings.declared().items():
        if name in skip:
            continue
        text, choices = declared.metadata["help"], declared.metadata["choices"]
        if choices:
            text += f" One of: {', '.join(choices)}."
        if defaults and declared.default is not None and kind not in (bool, tuple):
            text += f" Default: {declared.default}."
        form: dict[str, Any] = {"metavar": {int: "N", float: "X"}.get(kind, "NAME" if choices else "TEXT")}
        if kind is bool:
            form = {"action": argparse.BooleanOptionalAction}
        flags = ["--" + name.replace("_", "-")]
        if kind is tuple:
            flags, form = [flags[0].removesuffix("s"), *flags], form | {"action": "append", "dest": name}
        group.add_argument(*flags, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **form)


def typed(given: Mapping[str, Any], settings: type[Settings]) -> dict[str, Any]:
    """Returns the given values that belong to `settings`, with text read as the type that it stands for."""
    declared = settings.declared()
    return {name: _read(value, declared[name][0]) for name, value in given.items() if name in declared}


def _read(value: Any, kind: type) -> Any:
    """Converts a value to its setting's type. What cannot be read is left for the settings to refuse by name."""
    if kind is str:
        return str(value) if type(value) is int else value
    if kind is tuple or not isinstance(value, str):
        return value
    if kind is bool:
        return _TRUTHS.get(value.lower(), value)
    # Only a count takes these forms: `--minutes 5m` and `--discount 0,999` mean something else.
    count = re.fullmatch(r"(-?[1-9]\d{0,2}(?:,\d{3})+|-?\d+\.?\d*)([kmbg]?)", value.lower())
    if count and (kind is int or (count[2] == "k" and "," not in value)):
        value = str(Decimal(count[1].replace(",", "")) * _MULTIPLES[count[2]])
    for number in int, float:
        try:
            return number(value)
        except ValueError:
            continue
    return value
