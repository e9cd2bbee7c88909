"""Two ways to step N Gymnasium games: our own copies, or a user's vector environment. Both check what they get."""

import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from jaxcade.envs.actions import Actions
from jaxcade.envs.checks import STEP_CONTRACT, BrokenEnvironment, checked_batch, stacked
from jaxcade.envs.gym_banks import Bank, Factory, RemoteBank, innermost_statistics, parts, reported_episode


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
    """They are stepped in this process, or shared among some others. The results are the same."""

    def __init__(self, factory: Factory, count: int, processes: int = 0) -> None:
        self.num_envs, self.processes = count, min(processes, count)
        self._sizes = [len(share) for share in np.array_split(range(count), self.processes or 1)]
        self._banks: list[Any] = [(RemoteBank if processes else Bank)(factory, size) for size in self._sizes]
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for bank in self._banks:
                bank.ask("describe")
            (self.observation_space, self.action_space, self.name), *others = self._answers()
            if any(each[:2] != (self.observation_space, self.action_space) for each in others):
                raise ValueError("the copies of this environment must all have the same spaces")
            on_failure.pop_all()

    def reset(self, seed: int | None, observe: Callable) -> Any:
        self._ask("reset", [None if seed is None else seed + index for index in range(self.num_envs)])
        return observe(stacked(self.observation_space, self._answers()))

    def send(self, indices: np.ndarray, actions: Actions) -> None:
        self._ask("step", [actions[index] for index in indices.tolist()])

    def receive(self, observe: Callable) -> Played:
        seen, *columns = map(list, zip(*self._answers(), strict=True))
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        # Before any reset, as an environment may reuse its buffer for the next frame.
        observation = successor = observe(stacked(self.observation_space, seen, terminated))
        goes_on, scores = np.zeros(self.num_envs, bool), dict[int, float]()
        if (ended := terminated | truncated).any():
            self._ask("restart", ended.tolist())
            for index, restart in zip(np.flatnonzero(ended).tolist(), self._answers(), strict=True):
                seen[index], score, goes_on[index] = restart
                scores |= {} if score is None else {index: float(np.ravel(score)[0])}
            observation = observe(stacked(self.observation_space, seen))
        return Played(observation, reward, terminated, truncated, successor, goes_on, np.ones_like(goes_on), scores)

    def render(self) -> Any:
        return self._banks[0].render()

    def close(self) -> None:
        for bank in self._banks:
            bank.close()

    def _ask(self, method: str, of_each_copy: list[Any]) -> None:
        for bank, size in zip(self._banks, self._sizes, strict=True):
            bank.ask(method, of_each_copy[:size])
            of_each_copy = of_each_copy[size:]

    def _answers(self) -> list[Any]:
        return [each for bank in self._banks for each in bank.answer()]


class Vector:
    """Has the same face in each autoreset mode."""

    processes = 0

    def __init__(self, vector: VectorEnv) -> None:
        self._vector, self.num_envs = vector, vector.num_envs
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space
        # Some versions keep the metadata in a dict that all instances share, so the attribute comes first.
        mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._restarting = np.zeros(self.num_envs, bool)
        self._statistics = [innermost_statistics(env) for env in getattr(vector.unwrapped, "envs", ())]
        self._own_statistics = innermost_statistics(vector)
        vars(vector.unwrapped)["_add_info"] = functools.partial(_add_what_fits, vector.unwrapped)

    def reset(self, seed: int | None, observe: Callable) -> Any:
        self._restarting[:] = False
        return observe(self._call(self._vector.reset, 2, seed=seed)[0])

    def send(self, indices: np.ndarray, actions: Actions) -> None:
        self._sent = actions[indices]

    def receive(self, observe: Callable) -> Played:
        batch, *columns, info = self._call(self._vector.step, 5, self._sent)
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        ended, valid = terminated | truncated, ~self._restarting
        observation = successor = observe(batch)
        scores = self._scores(info, ended)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._restarting = ended
        elif ended.any() and self._mode == AutoresetMode.SAME_STEP:
            rows = enumerate(iterate(self._vector.observation_space, batch))
            successor = observe(
                stacked(
                    self.observation_space, [info["final_obs"][i] if ended[i] else row for i, row in rows], terminated
                )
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
            batch, *rest = parts(method(*arguments, **options), count)
        except (IndexError, KeyError, TypeError, ValueError):
            # Gymnasium keeps the observations that it could not join, and we can say what is wrong with them.
            if seen := [each for each in getattr(self._vector.unwrapped, "_env_obs", ()) if each is not None]:
                stacked(self._vector.unwrapped.single_observation_space, seen)
            raise
        return checked_batch(self.observation_space, batch, self.num_envs, count == 5 and rest[1]), *rest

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
        returns = reported_episode(source)[0]
        if returns is not None and (is_list or source.get("_episode", {index: True})[index]):
            return returns if is_list else returns[index]
    return None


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


def _add_what_fits(vector: VectorEnv, infos: dict[str, Any], info: dict[str, Any], index: int) -> dict[str, Any]:
    """Gymnasium puts each key's values into one array, and raises where the copies give different types."""
    for key, value in info.items() if isinstance(info, Mapping) else ():
        with suppress(AttributeError, IndexError, OverflowError, TypeError, ValueError):
            infos = type(vector)._add_info(vector, infos, {key: value}, index)
    return infos
