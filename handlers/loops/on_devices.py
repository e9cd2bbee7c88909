"""What the loops share that run a learner's algorithm on the devices: the compiled loop and the pipeline."""

from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers.algorithm import State
from jaxcade.handlers.overrides import UnsuitableLoop, check_overrides, users_own
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.types import Array, Key, Tree

_MOST_NUMBERS_FOR_THE_HOST = 1024


def sources_of(learner: Any, spec: EnvSpec) -> Hashable:
    """Returns all of the learner that compiled code depends on. It refuses code of a user's that it would bypass."""
    if not hasattr(type(learner), "algorithm"):
        raise UnsuitableLoop(f"{type(learner).__name__} has no pure algorithm to compile; use the host loop")
    check_overrides(learner, "devices")
    if obstacle := learner.host_only_part():
        raise UnsuitableLoop(f"{obstacle}; use the host loop")
    return learner.algorithm, learner.rollout_steps, _traced_shaping(learner, spec)


def _traced_shaping(learner: Any, spec: EnvSpec) -> Hashable:
    """Returns what a user's `shape_rewards` computes now. It may read attributes, which compiled code would freeze."""
    if not users_own(learner, ["shape_rewards"]):
        return None
    step = Rollout.of_one(spec.blank(), spec.blank_action(), 0.0, spec.blank())
    step = step._replace(info=dict.fromkeys(learner.info_keys, step.reward) or None)
    try:
        traced = jax.make_jaxpr(lambda step: learner.shaped(step).reward)(step)  # a new function, so no cached trace
    except (jax.errors.JAXIndexError, TypeError) as error:
        raise UnsuitableLoop(
            f"the shape_rewards of {type(learner).__name__} cannot be compiled ({type(error).__name__}); "
            "write it with jax.numpy, or use the host loop"
        ) from error
    return str(traced), *(np.asarray(each).tobytes() for each in traced.consts)


def new_replay(learner: Any, spec: EnvSpec, num_envs: int) -> Tree:
    """Returns the replay that the loop is to keep beside its games: a new one, or else what `init` has put there."""
    replay = learner.algorithm.new_replay(spec.blank(), num_envs)
    return learner.state.replay if replay is None else replay


def hand_back(learner: Any, state: State, key: Key) -> None:
    """Gives the learner its state after a chunk. Counters and metrics come to the host, and large arrays do not."""

    def local(array: Array) -> Array:
        return array.addressable_data(0) if isinstance(array, jax.Array) else array

    def fetched(array: Array) -> Array:
        return jax.device_get(array) if array.size <= _MOST_NUMBERS_FOR_THE_HOST else array

    state, key = jax.tree.map(local, (state, key))
    others, learner.cnn.key = jax.tree.map(fetched, (state.changed(network=None), key))
    learner.accept(others.changed(network=jax.device_put(state.network, may_alias=False), replay=learner.state.replay))
