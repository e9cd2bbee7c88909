"""Two ways to step N Gymnasium games: our own copies, or a user's vector environment. Both check what they get."""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from jaxcade.envs.actions import Actions
from jaxcade.envs.checks import STEP_CONTRACT, BrokenEnvironment, checked_batch, stacked


class Played(NamedTuple):
    """A step of all games, with observations as frames and vectors."""

    observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    successor: Any
    goes_on: np.ndarray
    """Where an ending is only a lost life."""
    valid: np.ndarray
    scores: dict[int, float]
    """The raw returns that ended games have reported."""


class Copies:
    """Each is stepped in turn. Of its `info`, only the episode's return is read."""

    def __init__(self, factory: Callable[[], gymnasium.Env], count: int) -> None:
        self.envs, self.num_envs = [factory() for _ in range(count)], count
        first = self.envs[0]
        self.observation_space, self.action_space = first.observation_space, first.action_space
        if len({id(getattr(env, "unwrapped", env)) for env in self.envs}) < count:
            raise ValueError("the function gives the same environment each time; let it build a new one")
        for env in self.envs:
            if (env.observation_space, env.action_space) != (self.observation_space, self.action_space):
                raise ValueError("the copies of this environment must all have the same spaces")
        self._statistics = [_innermost_statistics(env) for env in self.envs]

    def reset(self, seed: int | None, observe: Callable) -> Any:
        seeds = [None if seed is None else seed + index for index in range(self.num_envs)]
        self._latest = [
            _parts(env.reset(seed=each, options=None), 2)[0] for env, each in zip(self.envs, seeds, strict=True)
        ]
        return observe(stacked(self.observation_space, self._latest))

    def step(self, indices: np.ndarray, actions: Actions, observe: Callable) -> Played:
        results = [_parts(env.step(actions[index]), 5) for env, index in zip(self.envs, indices.tolist(), strict=True)]
        seen, *columns, infos = map(list, zip(*results, strict=True))
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        # Before any reset, as an environment may reuse its buffer for the next frame.
        observation = successor = observe(stacked(self.observation_space, seen))
        goes_on, scores = np.zeros(self.num_envs, bool), dict[int, float]()
        for index in (ended := np.flatnonzero(terminated | truncated).tolist()):
            counter = self._statistics[index]
            score, length = (counter.episode_returns, counter.episode_lengths) if counter else _episode(infos[index])
            seen[index] = _parts(self.envs[index].reset(seed=None, options=None), 2)[0]
            # A wrapper that ends an episode at each lost life does not reset the game inside it.
            goes_on[index] = bool(
                counter and counter.episode_lengths >= length > 0 and _episode(infos[index])[0] is None
            )
            scores |= {} if score is None else {index: float(np.ravel(score)[0])}
        if ended:
            observation = observe(stacked(self.observation_space, seen))
        return Played(observation, reward, terminated, truncated, successor, goes_on, np.ones_like(goes_on), scores)

    def render(self) -> Any:
        return self.envs[0].render() if self.envs[0].render_mode == "rgb_array" else None

    def close(self) -> None:
        for env in self.envs:
            env.close()


class Vector:
    """Has the same face in each autoreset mode."""

    def __init__(self, vector: VectorEnv) -> None:
        self._vector, self.num_envs = vector, vector.num_envs
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space
        # Some versions keep the metadata in a dict that all instances share, so the attribute comes first.
        mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._restarting = np.zeros(self.num_envs, bool)
        self._statistics = [_innermost_statistics(env) for env in getattr(vector.unwrapped, "envs", ())]
        self._own_statistics = _innermost_statistics(vector)
        vars(vector.unwrapped)["_add_info"] = functools.partial(_add_what_fits, vector.unwrapped)

    def reset(self, seed: int | None, observe: Callable) -> Any:
        self._restarting[:] = False
        return observe(self._call(self._vector.reset, 2, seed=seed)[0])

    def step(self, indices: np.ndarray, actions: Actions, observe: Callable) -> Played:
        batch, *columns, info = self._call(self._vector.step, 5, actions[indices])
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        ended, valid = terminated | truncated, ~self._restarting
        observation = successor = observe(batch)
        scores = self._scores(info, ended)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._restarting = ended
        elif ended.any() and self._mode == AutoresetMode.SAME_STEP:
            rows = enumerate(iterate(self._vector.observation_space, batch))
            successor = observe(
                stacked(self.observation_space, [info["final_obs"][i] if ended[i] else row for i, row in rows])
            )
        elif ended.any():
            observation = observe(self._call(self._vector.reset, 2, options={"reset_mask": ended.copy()})[0])
        return Played(observation, reward, terminated, truncated, successor, np.zeros_like(ended), valid, scores)

    def render(self) -> Any:
        if self._vector.render_mode != "rgb_array":
            return None
        is_sync = isinstance(self._vector, SyncVectorEnv)
        return self._vector.envs[0].render() if is_sync else self._vector.render()[0]  # type: ignore[attr-defined, index]

    def close(self) -> None:
        self._vector.close()

    def _call(self, method: Callable, count: int, *arguments: Any, **options: Any) -> tuple[Any, ...]:
        try:
            batch, *rest = _parts(method(*arguments, **options), count)
        except (IndexError, KeyError, TypeError, ValueError):
            # Gymnasium keeps the observations that it could not join, and we can say what is wrong with them.
            if seen := [each for each in getattr(self._vector.unwrapped, "_env_obs", ()) if each is not None]:
                stacked(self._vector.unwrapped.single_observation_space, seen)
            raise
        return checked_batch(self.observation_space, batch, self.num_envs), *rest

    def _scores(self, info: Any, ended: np.ndarray) -> dict[int, float]:
        scores, has_restarted = dict[int, float](), self._mode == AutoresetMode.SAME_STEP
        for index in np.flatnonzero(ended).tolist():
            counter = self._statistics[index] if self._statistics and not has_restarted else None
            score = counter.episode_returns if counter else _return_in(info, index)
            scores |= {} if score is None else {index: float(score)}
        if has_restarted and (counter := self._own_statistics):
            # Gymnasium's wrapper takes the next step for filler, and would leave its reward out.
            counter.episode_returns[ended], counter.episode_lengths[ended], counter.prev_dones = 0, 0, ended & False
        return scores


def _return_in(info: Any, index: int) -> Any:
    """That of one copy, from a vector environment's dict of arrays or list of dicts."""
    is_list = isinstance(info, list)
    info = info[index] if is_list else info
    for source in (info.get("final_info") or {}, info) if isinstance(info, Mapping) else ():
        returns = _episode(source)[0]
        if returns is not None and (is_list or source.get("_episode", {index: True})[index]):
            return returns if is_list else returns[index]
    return None


def _parts(result: Any, count: int) -> tuple[Any, ...]:
    if not isinstance(result, tuple | list) or len(result) != count:
        given = f"{len(result)} values" if isinstance(result, tuple) else f"a {type(result).__name__}"
        raise BrokenEnvironment(f"{'step' if count == 5 else 'reset'} returned {given}; {STEP_CONTRACT}")
    return tuple(result)


def _outcomes(columns: list[Any], count: int) -> list[np.ndarray]:
    outcomes = []
    for name, column, kind in zip(("reward", "terminated", "truncated"), columns, (float, bool, bool), strict=True):
        try:
            array = np.asarray(column).reshape(count)
            if kind is bool and array.dtype != bool and not all(each is None or each == int(each) for each in array):
                raise ValueError  # the values have come in another order
            outcomes.append(array.astype(kind))
        except (OverflowError, TypeError, ValueError):
            raise BrokenEnvironment(f"its {name} must be a single {kind.__name__}; {STEP_CONTRACT}") from None
    return outcomes


def _episode(info: Any) -> tuple[Any, Any]:
    """The return and the length that a wrapper for episode statistics has reported, or Nones."""
    episode = info.get("episode") if isinstance(info, Mapping) else None
    return (episode.get("r"), episode.get("l")) if isinstance(episode, Mapping) else (None, None)


def _innermost_statistics(env: Any) -> Any:
    """It is asked directly, since it never hears of an ending that a time limit around it makes."""
    found = None
    while isinstance(env, gymnasium.Wrapper | VectorWrapper):
        is_counter = isinstance(env, wrappers.RecordEpisodeStatistics | wrappers.vector.RecordEpisodeStatistics)
        found, env = env if is_counter else found, env.env
    return found


def _add_what_fits(vector: VectorEnv, infos: dict[str, Any], info: dict[str, Any], index: int) -> dict[str, Any]:
    """Gymnasium puts each key's values into one array, and raises where the copies give different types."""
    for key, value in info.items() if isinstance(info, Mapping) else ():
        with suppress(AttributeError, IndexError, OverflowError, TypeError, ValueError):
            infos = type(vector)._add_info(vector, infos, {key: value}, index)
    return infos
