"""Describes the public interface. As a script, with the release on PYTHONPATH, it writes `interface.json`."""

import argparse
import dataclasses
import enum
import functools
import importlib
import inspect
import json
import math
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import envs
import experiments
import handlers
import learners
import networks
from tests import toys

RECORD = Path(__file__).with_suffix(".json")
PACKAGES = "envs", "envs.functional", "envs.arena", "envs.animalai", "handlers", "learners", "networks", "experiments"
IN_THE_MANUAL = "envs.spec:ArenaProtocol", "envs.animalai.messages:prepare_mlagents"
PROTOCOLS = "__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__"
ALGORITHMS = {
    "dqn": "DQNLearner",
    "prioritized": "PrioritizedExperienceLearner",
    "novelty": "NoveltyLearner",
    "evolve": "EvolutionLearner",
    "a3c": "AsyncA3CLearner",
    "async-q": "AsyncTargetLearner",
    "pqn": "PQNLearner",
    "ppo": "PPOLearner",
    "bc": "BCLearner",
    "iql": "IQLLearner",
}
COMMANDS = [*(f"train {name}" for name in ALGORITHMS), "resume", "eval", "testbed", "play", "report", "sweep", "envs"]
GAMES = {
    "atari": "pong",
    "ram": "ale-ram:pong",
    "vector": "gym:CartPole-v1",
    "grid": toys.Catch,
    "colour": lambda: toys.Catch(8, colour=True),
    "jax": "jax:tests.jax_toys:Counter",
    "arena": "arena:food",
}


def plain(value):
    """As text that names no module or address, since those may change."""
    if isinstance(value, enum.Enum):
        return f"{value.name}={value.value}"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return f"{type(value).__name__}()"
    return getattr(value, "__name__", None) or repr(value)


def parameters(function, skip=0):
    """Each as in a `def`, but a keyword-only one starts with a dot, and a positional-only one with a slash."""
    marks = {"POSITIONAL_ONLY": "/", "VAR_POSITIONAL": "*", "KEYWORD_ONLY": ".", "VAR_KEYWORD": "**"}
    return [
        marks.get(each.kind.name, "") + each.name + ("" if each.default is each.empty else f"={plain(each.default)}")
        for each in list(inspect.signature(function).parameters.values())[skip:]
    ]


def member(kind, name):
    """A method's parameters, or else whether it can be set."""
    found = inspect.getattr_static(kind, name)
    if isinstance(found, classmethod | staticmethod):
        return parameters(getattr(kind, name))
    if callable(found) and not isinstance(found, type):
        return parameters(found, skip=1)
    if isinstance(found, enum.Enum):
        return plain(found)
    return "read-only" if isinstance(found, property) and not found.fset else "attribute"


def members(kind):
    ours = [base for base in kind.__mro__ if base.__module__.removeprefix("jaxcade.").startswith(PACKAGES)]
    names = {name for base in ours for name in vars(base) if is_public(name) or name in PROTOCOLS}
    return {name: member(kind, name) for name in sorted(names)}


def is_public(name):
    return not name.startswith("_") and name != "program"


@functools.cache
def environment(game):
    return envs.make(GAMES[game])


@functools.cache
def instances():
    env, shape = environment("vector"), (None, 1, 4)
    small = networks.CNNSettings(network="mlp", hidden_units=4)
    built = {name: getattr(learners, name).for_env(env, hidden_units=4) for name in ALGORITHMS.values()}
    built |= {f"{name}.cnn": each.cnn for name, each in built.items()}
    dqn = built["DQNLearner"]
    return built | {
        "DQNTester": learners.DQNTester(1, 2, dqn.cnn),
        "PolicyTester": learners.PolicyTester(1, 2, built["PPOLearner.cnn"]),
        "evolvedLearner": learners.evolvedLearner(built["EvolutionLearner"].output_fn),
        "CNN": networks.CNN(shape, 2, settings=small),
        "AsyncA3CCNN": networks.AsyncA3CCNN(shape, 2, 5, settings=small),
        "AsyncTargetCNN": networks.AsyncTargetCNN(shape, 2, 0.9, settings=small),
        "AsyncTargetCNNNstep": networks.AsyncTargetCNNNstep(shape, 2, 5, settings=small),
        "ActionHandler": dqn.action_handler,
        "DataSet": dqn.exp_handler,
        "PrioritizedDataSet": built["PrioritizedExperienceLearner"].exp_handler,
        "TrainHandler": built["PrioritizedExperienceLearner"].train_handler,
        "GameHandler": handlers.GameHandler("gym:CartPole-v1", False, 1),
        "HostLoop": handlers.HostLoop(env, learners.DQNLearner.for_env(env, hidden_units=4)),
    }


def flags(command):
    """Each flag's and positional argument's count of values, and its default."""
    with (
        mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help,
        mock.patch.multiple(sys, argv=["jaxcade"], path=[*sys.path]),
        suppress(SystemExit),
    ):
        experiments.main(*command.split(), "--help")
    actions = print_help.call_args.args[0]._actions
    positional = [action for action in actions if not action.option_strings]
    return {
        flag: f"{1 if action.nargs is None else action.nargs} {action.default}".removesuffix(f" {argparse.SUPPRESS}")
        for action in actions
        for flag in action.option_strings or [f"argument {positional.index(action) + 1}"]
    }


def _settings(kind):
    """The defaults, the extremes and choices that are accepted, and what each preset and game changes."""
    defaults, accepted = kind().values(), {}
    for name, (_, field) in kind.declared().items():
        bounds = [field.metadata[end] for end in ("low", "high") if math.isfinite(field.metadata[end])]
        accepted[name] = [*bounds, *field.metadata["choices"]]
    presets = {}
    for name in getattr(kind, "PRESETS", ()):
        bare = kind.preset(name).values()
        fitted = {game: _changes(bare, kind.preset(name, environment(game).spec).values()) for game in GAMES}
        presets[name] = {"changes": _changes(defaults, bare), "fitted": fitted}
    return {
        "defaults": defaults,
        "accepted": {name: each for name, each in accepted.items() if each},
        "presets": presets,
    }


def _changes(old, new):
    return {name: value for name, value in new.items() if value != old[name]}


def _describe():
    names = [f"{package}:{name}" for package in PACKAGES for name in importlib.import_module(package).__all__]
    record = {"calls": {}, "members": {}, "attributes": {}, "settings": {}}
    for name in *names, *IN_THE_MANUAL:
        found = pkgutil.resolve_name(name)
        record["calls"][name] = None
        if is_settings := hasattr(found, "declared"):
            record["settings"][name] = _settings(found)
        if not isinstance(found, enum.EnumType):
            with suppress(ValueError):  # a builtin's constructor
                record["calls"][name] = parameters(found)
        if isinstance(found, type):
            fields = found.declared() if is_settings else ()
            record["members"][name] = {key: each for key, each in members(found).items() if key not in fields}
    for name, built in instances().items():
        record["attributes"][name] = sorted(filter(is_public, dir(built) if "." in name else vars(built)))
    return record | {"flags": {command: flags(command) for command in COMMANDS}}


def dumps(value, depth):
    """JSON with a line for each entry down to `depth`."""
    if not (depth and isinstance(value, dict) and value):
        return json.dumps(value)
    return "{\n" + ",\n".join(f'"{key}": {dumps(each, depth - 1)}' for key, each in value.items()) + "\n}"


if __name__ == "__main__":
    RECORD.write_text(dumps(_describe(), 2) + "\n")
