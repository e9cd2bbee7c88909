"""The one check that no loop bypasses a user's override in silence."""

import logging
from collections.abc import Iterable
from typing import Literal

from jaxcade.networks.parts import name_of

CALLBACKS = (
    "frames_processed",
    "get_game_action",
    "get_action",
    "game_over",
    "episode_started",
    "episode_cut",
    "life_lost",
)
STEPS = "act", "learn"
HOOKS = (*CALLBACKS, *STEPS, "train_batch", "accumulate", "update_global_vars", "check_update_target", "run_episode")
"""Some loops call these methods and others do not. Every loop calls `shape_rewards`."""
_OBJECTS = "cnn", "exp_handler", "action_handler"


class UnsuitableLoop(ValueError):
    """A loop cannot train this learner, as when it would not run some code of a user's."""


def users_own(learner: object, names: Iterable[str] = HOOKS) -> list[str]:
    """Returns those of these methods of a learner, or of a learner's class, that were written outside jaxcade."""
    kind = learner if isinstance(learner, type) else type(learner)

    def is_users(name: str) -> bool:
        owner = next((base for base in kind.__mro__ if name in vars(base)), object)
        homes = owner.__module__, str(getattr(getattr(learner, name), "__module__", ""))
        return not all(home.startswith("jaxcade.") for home in homes) or (learner is not kind and name in vars(learner))

    return [name for name in names if callable(getattr(learner, name, None)) and is_users(name)]


def uses_callbacks(learner: object) -> bool:
    """Returns whether the host loop must drive a learner through its legacy callbacks, as it overrides one of them."""
    return bool(getattr(learner, "has_callbacks", False) and users_own(learner, CALLBACKS))


def check_overrides(learner: object, loop: Literal["host", "devices"]) -> None:
    """Raises `UnsuitableLoop` if a user has written code that the loop would never call.

    A learner lists in `host_hooks` what the host loop calls of it. The loops on the devices call only its algorithm.
    """
    name, called = type(learner).__name__, getattr(learner, "host_hooks", HOOKS) if loop == "host" else ()
    if skipped := [each for each in users_own(learner) if each not in called]:
        is_for_host = set(skipped) <= set(getattr(learner, "host_hooks", ()))
        cause = "only the host loop calls; use that loop" if is_for_host else "this loop never calls"
        raise UnsuitableLoop(
            f"{name} overrides {' and '.join(skipped)}, which {cause}. "
            "Or override `shape_rewards`, or derive from the learner's algorithm"
        )
    objects = [name_of(each) for each in map(vars(learner).get, _OBJECTS) if each is not None]
    if loop == "devices" and (own := [each for each in objects if not each.startswith("jaxcade.")]):
        raise UnsuitableLoop(f"{name} has a {own[0]}, which only the host loop calls; use that loop")
    if uses_callbacks(learner) and (skipped := users_own(learner, STEPS)):  # the callbacks may call these themselves
        message = "%s overrides %s, which the loop will not call; do that work in its %s"
        callbacks = users_own(learner, CALLBACKS)
        logging.getLogger(__name__).warning(message, name, " and ".join(skipped), " or ".join(callbacks))
