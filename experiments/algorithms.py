"""The learner classes that `jaxcade train` knows by name, and users' own."""

import inspect
import pkgutil
from typing import Any

from jaxcade.experiments.run.objects import recorded
from jaxcade.learners.trainable import Trainable
from jaxcade.networks.validation import suggestion

# By name, so that `--help` can list the settings without importing a learner, and JAX with it.
ALGORITHMS = {
    "dqn": ("jaxcade.learners:DQNLearner", "jaxcade.learners:DQNSettings"),
    "prioritized": ("jaxcade.learners:PrioritizedExperienceLearner", "jaxcade.learners:PrioritizedSettings"),
    "novelty": ("jaxcade.learners:NoveltyLearner", "jaxcade.learners:NoveltySettings"),
    "evolve": ("jaxcade.learners:EvolutionLearner", "jaxcade.learners:EvolutionSettings"),
    "a3c": ("jaxcade.learners:AsyncA3CLearner", "jaxcade.learners:A3CSettings"),
    "async-q": ("jaxcade.learners:AsyncTargetLearner", "jaxcade.learners:AsyncQSettings"),
    "pqn": ("jaxcade.learners:PQNLearner", "jaxcade.learners:PQNSettings"),
    "ppo": ("jaxcade.learners:PPOLearner", "jaxcade.learners:PPOSettings"),
    "pupo": ("jaxcade.learners:PuPOLearner", "jaxcade.learners:PuPOSettings"),
    "grpo": ("jaxcade.learners:GRPOLearner", "jaxcade.learners:GRPOSettings"),
    "sac": ("jaxcade.learners:SACLearner", "jaxcade.learners:SACSettings"),
    "reppo": ("jaxcade.learners:REPPOLearner", "jaxcade.learners:REPPOSettings"),
    "ippo": ("jaxcade.learners:IPPOLearner", "jaxcade.learners:IPPOSettings"),
    "mappo": ("jaxcade.learners:MAPPOLearner", "jaxcade.learners:IPPOSettings"),
    "mmd": ("jaxcade.learners:MMDLearner", "jaxcade.learners:MMDSettings"),
    "league": ("jaxcade.learners:LeagueLearner", "jaxcade.learners:LeagueSettings"),
    "psro": ("jaxcade.learners:PSROLearner", "jaxcade.learners:PSROSettings"),
    "bc": ("jaxcade.learners:BCLearner", "jaxcade.learners:BCSettings"),
    "iql": ("jaxcade.learners:IQLLearner", "jaxcade.learners:IQLSettings"),
}


def settings_class(algorithm: str | type) -> Any:
    known = isinstance(algorithm, str) and ALGORITHMS.get(algorithm.lower())
    return pkgutil.resolve_name(known[1]) if known else learner_class(algorithm).settings_class


def name_of(learner_class: object) -> str:
    """Returns the name by which a config refers to a learner class."""
    if not isinstance(learner_class, type):
        raise ValueError(f"algorithm must be a name or a learner class, not a {type(learner_class).__name__} object")
    for name, (known, _) in ALGORITHMS.items():
        if known.endswith(f":{learner_class.__name__}") and pkgutil.resolve_name(known) is learner_class:
            return name
    return str(recorded(learner_class))


def learner_class(algorithm: str | type) -> Any:
    if not isinstance(algorithm, str):
        return _checked(algorithm, algorithm.__name__)
    if known := ALGORITHMS.get(algorithm.lower()):
        return pkgutil.resolve_name(known[0])
    if ":" not in algorithm:
        raise ValueError(
            f"unknown algorithm {algorithm!r}. {suggestion(algorithm, ALGORITHMS)} A class of your own is MODULE:CLASS."
        )
    try:
        found = pkgutil.resolve_name(algorithm)
    except (AttributeError, ImportError, ValueError) as error:
        raise ValueError(f"cannot import {algorithm}: {error}. Run from the folder that holds the module.") from error
    return _checked(found, algorithm)


def _checked(found: object, algorithm: str) -> type:
    if not (isinstance(found, type) and hasattr(found, "for_env")):
        raise ValueError(
            f"{algorithm} is not a subclass of a learner that can train, such as DQNLearner or EvolutionLearner"
        )
    if lacking := _lacking(found):
        raise ValueError(f"{algorithm} cannot train: it lacks {', '.join(lacking)}. Add that, or subclass a learner.")
    builders = [base for base in found.__mro__ if "for_env" in vars(base) or "_built" in vars(base)]
    builder = next((base for base in builders if base.__module__.startswith("jaxcade.")), builders[-1])
    arguments = [
        each for each in inspect.signature(builder).parameters.values() if each.kind == each.POSITIONAL_OR_KEYWORD
    ]
    try:
        inspect.signature(found).bind(*arguments, settings=None)
    except TypeError:
        raise ValueError(
            f"{algorithm} cannot be given its settings: let its __init__ take *args and **kwargs, and pass them on"
        ) from None
    return found


def default_loop(learner_class: Any) -> str:
    return getattr(learner_class, "default_loop", "offline" if hasattr(learner_class, "load_dataset") else "host")


def overrides_callbacks(learner_class: Any) -> bool:
    from jaxcade.handlers.overrides import uses_callbacks  # its package loads JAX

    return uses_callbacks(learner_class)


def _lacking(learner_class: Any) -> list[str]:
    """Returns the needed attributes that a learner class lacks, of those that a class can show.

    Its instances may set the rest.
    """
    needed = ["settings_class", *(name for name in vars(Trainable) if not name.startswith("_"))]
    if default_loop(learner_class) == "offline":
        needed += ["load_dataset", "train_batch"]
    elif not overrides_callbacks(learner_class):
        needed += ["prepare", "act", "learn"]
    unwritten = getattr(learner_class, "__abstractmethods__", ())
    return sorted({*unwritten, *(name for name in needed if not hasattr(learner_class, name))})
