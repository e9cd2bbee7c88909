"""Finds what a user's JAX wrappers keep from one episode to the next."""

import jax
import numpy as np

from jaxcade.envs.functional.base import JaxEnv, Wrapper, layers_of
from jaxcade.envs.functional.games import Arrays, Games
from jaxcade.envs.functional.levels import LevelReplay


def may_learn(env: object) -> bool:
    """Returns whether a wrapper of a user's has a `reset` of its own. Level replay resets by its own rules."""
    wrappers = [each for each in layers_of(env) if isinstance(each, Wrapper)] if isinstance(env, JaxEnv) else []
    has_own = any(not type(each).reset.__module__.startswith("jaxcade.") for each in wrappers)
    return has_own and not any(isinstance(each, LevelReplay) for each in wrappers)


def lasting_arrays(games: Games, state: Arrays) -> dict[str, int]:
    """Returns the name and the index of each array of numbers that a reset does not make afresh."""
    are_numbers, key = [array.dtype.kind in "fi" for array in state], np.zeros(2, np.uint32)  # a raw key is unsigned
    other = [array + 1 if is_number else array for array, is_number in zip(state, are_numbers, strict=True)]
    one, another = (games.reset(each, key)[0] for each in (state, other))
    tree = games.unpack(state)
    paths = jax.tree.leaves_with_path(tree.inner if games.normalizes else tree)
    return {
        f"state.{jax.tree_util.keystr(path)}": index
        for index, (path, _) in enumerate(paths)
        if are_numbers[index] and not np.array_equal(one[index], another[index])
    }
