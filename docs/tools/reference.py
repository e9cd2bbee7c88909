"""A hook of MkDocs, which adds what the code says to the pages: the API, the commands' flags and the settings."""

import argparse
import html
import importlib
import inspect
from collections.abc import Iterator

from jaxcade.envs.spec import ArraySpec, AtariProtocol, EnvSpec
from jaxcade.experiments.algorithms import ALGORITHMS, settings_class
from jaxcade.experiments.commands.dispatch import COMMANDS
from jaxcade.experiments.run.config import RunSettings

PACKAGES = "", ".envs", ".envs.functional", ".envs.multi", ".learners", ".handlers", ".networks"
EXAMPLES = {
    "On Atari": EnvSpec("ale:pong", ArraySpec((84, 84), "uint8"), tuple(range(6)), atari=AtariProtocol()),
    "On a vector": EnvSpec("gym:CartPole-v1", ArraySpec((4,), "float32"), (0, 1)),
}


def on_page_markdown(markdown: str, page, **_) -> str:
    name = page.file.name
    more = settings(name) if name in ALGORITHMS else {"api": api, "commands": commands}.get(name, list)()
    return "\n".join([markdown, *more])


def api() -> Iterator[str]:
    for package in PACKAGES:
        module = importlib.import_module(f"jaxcade{package}")
        yield f"\n## {module.__name__}\n"
        for each in (getattr(module, name) for name in module.__all__):
            if (inspect.isclass(each) or inspect.isfunction(each)) and each.__module__.startswith("jaxcade."):
                yield f"::: {each.__module__}.{each.__name__}\n"


def commands() -> Iterator[str]:
    elsewhere = {
        "train": settings_class("dqn").declared(),
        "tune": settings_class("dqn").declared() | RunSettings.declared(),
    }
    for name, command in COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False), [])
        yield f"\n## jaxcade {name}\n\n{command.__doc__}\n\n| Argument | Meaning |\n|---|---|"
        for action in parser._actions:
            if action.dest not in elsewhere.get(name, ()):
                yield row(
                    flag(", ".join(action.option_strings) or action.metavar), text(action.help.replace("%%", "%"))
                )


def settings(algorithm: str) -> Iterator[str]:
    kind = settings_class(algorithm)
    examples = {} if hasattr(kind, "OWN") else EXAMPLES  # those of several agents depend on the game's seats
    presets = [kind.preset("fast", spec) for spec in examples.values()]
    yield "\n## Settings\n\nEach flag is also a key of a config file and a keyword in Python, with `_` in place of `-`."
    yield "The `fast` preset fits its values to the environment, and a run's `config.toml` has those that it took.\n"
    yield row("Flag", "Meaning", *examples)
    yield row(*["---"] * (2 + len(examples)))
    for name, (_, declared) in kind.declared().items():
        choices = f" One of: {', '.join(choices)}." if (choices := declared.metadata["choices"]) else ""
        meaning = text(declared.metadata["help"] + choices + " It takes a schedule." * declared.metadata["varies"])
        yield row(flag("--" + name.replace("_", "-")), meaning, *(value(getattr(each, name)) for each in presets))


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def flag(name: str) -> str:
    return f'<code style="white-space: nowrap">{name}</code>'


def text(words: str) -> str:
    return html.escape(words, quote=False).replace("|", r"\|")


def value(setting: object) -> str:
    return "" if setting is None else f"{setting:g}" if isinstance(setting, float) else str(setting).lower()
