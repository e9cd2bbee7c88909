"""A learner lends its state to a loop that runs its pure algorithm, and adopts the result."""

from collections.abc import Hashable
from typing import Any

import jax

from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers.algorithm import State
from jaxcade.networks.types import Array, Key

_MOST_NUMBERS_FOR_THE_HOST = 1024


def sources_of(learner: Any, spec: EnvSpec) -> Hashable:
    """All of the learner that compiled code depends on. Refuses code of a user's that it would bypass."""
    learner.check_compiles(spec)
    return learner.algorithm, learner.rollout_steps, learner.traced_shaping(spec)


def hand_back(learner: Any, state: State, key: Key) -> None:
    """Counters and metrics come to the host. Weights and other large arrays stay on a device."""

    def local(array: Array) -> Array:
        return array.addressable_data(0) if isinstance(array, jax.Array) else array

    def fetched(array: Array) -> Array:
        return jax.device_get(array) if array.size <= _MOST_NUMBERS_FOR_THE_HOST else array

    state, key = jax.tree.map(local, (state, key))
    others, learner.cnn.key = jax.tree.map(fetched, (state.changed(network=None), key))
    learner.adopt(others.changed(network=jax.device_put(state.network, may_alias=False)))
