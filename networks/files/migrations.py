"""Turns the description in an older weights file into the present form, as the file is opened."""

from collections.abc import Callable

import numpy as np

from jaxcade.networks.types import Saved

_NO_TORSO = {"torso": None, "torso_layers": 1, "attention_steps": 64}
_ADDED_IN: dict[int, Saved] = {
    2: {"atoms": 0, "value_min": -10.0, "value_max": 10.0, "noisy": False},
    3: {"outputs": "values"},
    6: {"head": None},
    7: {"bins": 0, "quantiles": 0},
    8: {"scale_rewards": False, "separate_value": False},
    9: {"action_values": False},
}
"""These are the settings that each version brought, with the values that earlier networks had."""


def upgraded(description: Saved, version: int, read: Callable[[str], np.ndarray | None]) -> Saved:
    """Returns the description of a file of that version. `read` gives the array of a name, if the file has one."""
    if version >= 9 or not isinstance(stored := description.get("architecture"), dict):
        return description
    architecture = {name: value for later in _ADDED_IN if version < later for name, value in _ADDED_IN[later].items()}
    if version == 8:
        return description | {"architecture": architecture | stored}
    architecture |= stored | {"kind": _kind(stored, version)}
    if architecture.pop("lstm", False):
        architecture |= _NO_TORSO | {"torso": "plain-lstm"}
    environment = description.get("environment")
    if isinstance(environment, dict) and isinstance(environment.get("arena"), dict):
        environment = environment | {"arena": {"physics": "simple"} | environment["arena"]}
    bias = read("params/value/bias") if architecture["outputs"] == "policy" else None
    is_untrained = architecture["kind"] == "actor" or (bias is not None and not bias.any())
    return description | {"architecture": architecture, "environment": environment, "has_values": not is_untrained}


def _kind(stored: Saved, version: int) -> str:
    """Infers the kind of network in an older file, which does not state it, from the settings peculiar to each kind."""
    if "separate_weights" in stored:
        return "mixture" if "members" in stored else "seats"
    if stored.get("outputs") == "policy":
        return "cloning" if stored.get("offline") else "a3c" if version < 4 else "policy"
    return "actor" if stored.get("outputs") == "actor" else "pqn" if "lstm" in stored else "q"
