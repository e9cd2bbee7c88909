"""Agents that learn to play from pixels, fast, in JAX."""

from pathlib import Path
from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from jaxcade import envs, experiments, handlers, learners, networks
    from jaxcade.experiments.agent import Agent, load
    from jaxcade.experiments.api import resume, train
    from jaxcade.experiments.export.writing import export
    from jaxcade.experiments.run.result import Run, RunFolder
    from jaxcade.experiments.scoring import evaluate, evaluate_kept
    from jaxcade.experiments.tune.search import tune

if (_checkout := Path(__file__).parents[1]).joinpath("learners").is_dir() and (_checkout / "setup.py").is_file():
    __path__.append(str(_checkout))  # the five packages lie beside this one until they are installed

__all__ = [
    "Agent",
    "Run",
    "RunFolder",
    "envs",
    "evaluate",
    "evaluate_kept",
    "experiments",
    "export",
    "handlers",
    "learners",
    "load",
    "networks",
    "resume",
    "train",
    "tune",
]

# Loaded on first use, so that `--help` need not wait for JAX.
__getattr__, __dir__, _ = lazy_loader.attach(
    __name__,
    submodules=["envs", "experiments", "handlers", "learners", "networks"],
    submod_attrs={
        "experiments.agent": ["Agent", "load"],
        "experiments.api": ["resume", "train"],
        "experiments.export.writing": ["export"],
        "experiments.run.result": ["Run", "RunFolder"],
        "experiments.scoring": ["evaluate", "evaluate_kept"],
        "experiments.tune.search": ["tune"],
    },
)
