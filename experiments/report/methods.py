"""Which runs are seeds of one method, and what it is called."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.experiments.report.results import Result


class Method(NamedTuple):
    """A method has a label, and the results of its seeds in one environment."""

    label: str
    results: list[Result]


def grouped(results: Sequence[Result]) -> dict[str, list[Method]]:
    """Groups the results into methods, by environment.

    A method's label is its algorithm, and the settings in which that algorithm's runs differ in some environment.
    """
    seeds: dict[tuple[str, str], list[Result]] = defaultdict(list)
    rivals: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        seeds[result.env, repr(sorted(result.settings.items()))].append(result)
        rivals[result.env, result.settings["algorithm"]].append(result)
    telling: dict[str, set[str]] = defaultdict(set)
    for (_, algorithm), each in rivals.items():
        names = differing(each)
        # Another preset changes dozens of settings, and its name says them all.
        presets = {one.settings.get("preset") for one in each}
        by_preset = [[one for one in each if one.settings.get("preset") == preset] for preset in presets]
        telling[algorithm] |= {"preset"}.intersection(names).union(*map(differing, by_preset))
    methods: dict[str, list[Method]] = defaultdict(list)
    for (env, _), each in sorted(seeds.items()):
        settings = each[0].settings
        facts = [f"{name} {spelled(settings.get(name))}" for name in sorted(telling[settings["algorithm"]])]
        methods[env].append(Method(", ".join([settings["algorithm"], *facts]), each))
    return {env: sorted(each, key=lambda method: method.label) for env, each in methods.items()}


def relabelled(by_env: dict[str, list[Method]], labels: Sequence[str]) -> dict[str, list[Method]]:
    """Renames methods by labels `OLD=NEW`, where OLD is a method's name or a folder whose runs are of one method."""
    names = dict(_renaming(label, [each for methods in by_env.values() for each in methods]) for label in labels)
    renamed = {env: [Method(names.get(label, label), runs) for label, runs in each] for env, each in by_env.items()}
    for env, methods in renamed.items():
        if names and len({method.label for method in methods}) < len({method.label for method in by_env[env]}):
            raise ValueError(f"--label gives two methods in {env} the same name, but their settings differ")
    return renamed


def _renaming(label: str, methods: list[Method]) -> tuple[str, str]:
    """Returns the old and the new name from a label `OLD=NEW`. Either side may hold an `=` of its own."""
    for place in reversed([place for place, letter in enumerate(label) if letter == "="]):
        old, new = label[:place].strip(), label[place + 1 :].strip()
        found = {each.label for each in methods if each.label.casefold() == old.casefold()}
        if old and not found and os.path.isdir(folder := Path(os.path.expanduser(old))):
            found = {
                name for name, runs in methods if any(r.path.resolve().is_relative_to(folder.resolve()) for r in runs)
            }
        if new and len(found) == 1:
            return found.pop(), new
    known = ", ".join(map(repr, sorted({each.label for each in methods})))
    raise ValueError(f"--label {label!r} is not OLD=NEW, where OLD is one method or its run folder. There are: {known}")


def differing(results: Sequence[Result]) -> list[str]:
    names = {name for result in results for name in result.settings}
    return sorted(name for name in names if len({repr(result.settings.get(name)) for result in results}) > 1)


def spelled(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return "not set" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
