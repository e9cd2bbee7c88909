"""Keeps weights and an environment agreed on all that lies between them, which an `EnvSpec` records."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jaxcade.envs.base import Environment
from jaxcade.envs.spec import EnvSpec


def note_statistics(learner: Any, env: Environment) -> None:
    """Makes the weights that are saved from now on carry the environment's statistics that they learned with."""
    if (statistics := env.spec.statistics) and (description := _description(learner)):
        learner.cnn.environment = description | statistics


def read_as_trained(env: Environment, player: Any) -> None:
    """Makes the environment give its observations as the player's weights know them."""
    if env.observer and (description := _description(player)):
        env.read_like(EnvSpec.from_json(description))


@contextmanager
def as_trained(env: Environment, player: Any) -> Iterator[None]:
    """Makes the environment give observations as the player's weights know them, within a `with` block.

    There it also scales them by the statistics in those weights, and learns no others.
    """
    before, own = env.observer, env.spec
    read_as_trained(env, player)
    try:
        with env.frozen(EnvSpec.from_json(description) if (description := _description(player)) else env.spec):
            yield
    finally:
        if before and env.observer is not before:
            env.observe_by(before)
        if bool(own.masks) != bool(env.spec.masks):
            env.use_masks(bool(own.masks))
        env.take_statistics(own)


def _description(player: Any) -> dict[str, Any]:
    return getattr(getattr(player, "cnn", None), "environment", None) or {}
