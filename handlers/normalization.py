"""Carries the statistics of a normalised environment to the weights, and back for evaluation."""

from contextlib import AbstractContextManager
from typing import Any

from jaxcade.envs.base import Environment


def note_normalization(learner: Any, env: Environment) -> None:
    """So that weights saved from now on have the statistics that they have learned with."""
    if env.spec.normalization and (description := _description(learner)):
        learner.cnn.environment = description | {"normalization": env.spec.normalization}


def as_trained(env: Environment, player: Any) -> AbstractContextManager:
    """Within it, the environment scales observations by the statistics in the player's weights."""
    return env.frozen(_description(player).get("normalization"))


def _description(player: Any) -> dict[str, Any]:
    return getattr(getattr(player, "cnn", None), "environment", None) or {}
