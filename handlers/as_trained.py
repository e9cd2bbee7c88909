"""Keeps weights and an environment agreed on how observations are read and normalised."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxcade.envs.base import Environment
from jaxcade.envs.spec import EnvSpec


def note_normalization(learner: Any, env: Environment) -> None:
    """So that weights saved from now on have the statistics that they have learned with."""
    if env.spec.normalization and (description := _description(learner)):
        learner.cnn.environment = description | {"normalization": env.spec.normalization}


def read_as_trained(env: Environment, player: Any) -> None:
    """Has the environment lay observations out as the player's weights know them."""
    if env.observer and (description := _description(player)):
        env.read_like(EnvSpec.from_json(description))


@contextmanager
def as_trained(env: Environment, player: Any) -> Iterator[None]:
    """Within it, the environment also scales observations by the statistics in those weights."""
    before, had_masks = env.observer, bool(env.spec.masks)
    read_as_trained(env, player)
    try:
        with env.frozen(_description(player).get("normalization")):
            yield
    finally:
        if before and env.observer is not before:
            env.observe_by(before)
        if had_masks != bool(env.spec.masks):
            env.use_masks(had_masks)


def _description(player: Any) -> dict[str, Any]:
    return getattr(getattr(player, "cnn", None), "environment", None) or {}
