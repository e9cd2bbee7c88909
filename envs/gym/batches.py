"""Two ways to step N Gymnasium games: our own copies, or a user's vector environment. Both check what they get."""

import functools
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from jaxcade import masks
from jaxcade.envs.actions import Actions
from jaxcade.envs.base import copy_seeds
from jaxcade.envs.checks import STEP_CONTRACT, BrokenEnvironment, checked_batch, stacked
from jaxcade.envs.gym.goals import can_judge
from jaxcade.envs.gym.scores import innermost_statistics
from jaxcade.envs.gym.workers import Bank, Factory, RemoteBank, parts, shared_time_limit
from jaxcade.envs.infos import entry, numbers_in, of_copy, reported_episode
from jaxcade.envs.meanings import names_given_by
from jaxcade.envs.observations.text import with_characters
from jaxcade.envs.observations.wrapper_statistics import LearningWrappers, Statistics, teach, with_copies


class Played(NamedTuple):
    """This is a step of all games, with observations as frames and vectors."""

    observation: Any
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    successor: Any
    goes_on: np.ndarray
    """This flag is true where an ending is only a lost life."""
    valid: np.ndarray
    scores: dict[int, float]
    """The scores are the raw returns that ended games have reported."""
    infos: dict[int, dict[str, float]]
    """This holds the numbers in the last `info` of each ended game."""


class Copies:
    """These copies of a game are stepped in this process, or shared among some others. The results are the same."""

    name: str
    time_limit: int | None
    action_names: tuple[str, ...]
    _spare: Bank | None = None

    def __init__(self, factory: Factory, count: int, processes: int = 0, seed: int = 0) -> None:
        self.num_envs, self.processes, self._factory = count, min(processes, count), factory
        self._sizes = [len(share) for share in np.array_split(range(count), self.processes or 1)]
        shares = zip(self._sizes, copy_seeds(seed, len(self._sizes)).tolist(), strict=True)
        self._banks: list[Any] = (
            [RemoteBank(factory, *each) for each in shares] if processes else [Bank(factory, count)]
        )
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for bank in self._banks:
                bank.ask("describe")
            described: list[Any] = [(with_characters(seen), *rest) for seen, *rest in self._answers()]
            first, *others = described
            self.observation_space, self.action_space, self.name, self.time_limit, self.action_names = first
            if any(other[:2] != first[:2] for other in others):
                raise ValueError("the copies of this environment must all have the same spaces")
            self.may_learn = self._ask_all("may_learn")[0]
            self.can_judge = self._ask_all("can_judge")[0]
            self.can_save = all(self._ask_all("can_save"))
            on_failure.pop_all()

    def judge(self) -> Any:
        """Returns a copy in this process, whose rules may be asked while the games are stepping."""
        if not isinstance(self._spare or self._banks[0], Bank):
            self._spare = Bank(self._factory, 1)
        return (self._spare or self._banks[0]).envs[0]

    def infos(self) -> list[Any]:
        return self._ask_all("infos")

    def reset(self, seed: int | None, observe: Callable, group_size: int = 1) -> Any:
        self._ask("reset", [None if seed is None else seed + index // group_size for index in range(self.num_envs)])
        return observe(stacked(self.observation_space, self._answers()))

    def send(self, chosen: np.ndarray, actions: Actions) -> None:
        self._ask("step", [actions[each] for each in (chosen if actions.controls else chosen.tolist())])

    def receive(self, observe: Callable) -> Played:
        seen, *columns = map(list, zip(*self._answers(), strict=True))
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        # Before any reset, as an environment may reuse its buffer for the next frame.
        ended = terminated | truncated
        observation = successor = observe(stacked(self.observation_space, seen, terminated), ended)
        goes_on, scores, infos = np.zeros(self.num_envs, bool), dict[int, float](), dict[int, Any]()
        if ended.any():
            self._ask("restart", ended.tolist())
            for index, restart in zip(np.flatnonzero(ended).tolist(), self._answers(), strict=True):
                seen[index], score, goes_on[index], numbers = restart
                infos |= {} if goes_on[index] else {index: numbers}
                scores |= {} if score is None else {index: float(np.ravel(score)[0])}
            observation = observe(stacked(self.observation_space, seen))
        valid = np.ones_like(goes_on)
        return Played(observation, reward, terminated, truncated, successor, goes_on, valid, scores, infos)

    def masks(self, source: str) -> list[Any]:
        """Returns each copy's action mask for the observation that is being read."""
        return self._ask_all("masks", source)

    def info(self, key: str) -> list[Any]:
        return self._ask_all("info", key)

    def scores_so_far(self) -> list[Any]:
        return self._ask_all("scores_so_far")

    def wrapper_statistics(self) -> Statistics:
        """Returns the statistics that the first copy's wrappers have learned."""
        return self._ask_all("wrapper_statistics")[0]

    def teach_wrappers(self, statistics: Statistics, frozen: bool) -> None:
        self._ask_all("teach_wrappers", statistics, frozen)

    def get_states(self) -> list[Any]:
        return self._ask_all("get_states")

    def set_states(self, states: list[Any]) -> None:
        self._ask("set_states", states)
        self._answers()

    def render(self) -> Any:
        return self._banks[0].render()

    def close(self) -> None:
        for bank in filter(None, [*self._banks, self._spare]):
            bank.close()

    def _ask(self, method: str, of_each_copy: list[Any]) -> None:
        for bank, size in zip(self._banks, self._sizes, strict=True):
            bank.ask(method, of_each_copy[:size])
            of_each_copy = of_each_copy[size:]

    def _ask_all(self, method: str, *arguments: Any) -> list[Any]:
        for bank in self._banks:
            bank.ask(method, *arguments)
        return self._answers()

    def _answers(self) -> list[Any]:
        return [each for bank in self._banks for each in bank.answer()]


class Vector:
    """This adapter gives a user's vector environment the same interface in each autoreset mode."""

    processes = 0
    _gone: dict[int, Any]
    """This holds the last `info` of each game that has restarted, while the last frames of those are read."""

    def __init__(self, vector: VectorEnv) -> None:
        self._vector, self.num_envs = vector, vector.num_envs
        self.observation_space = with_characters(vector.single_observation_space)
        self.action_space = vector.single_action_space
        self.action_names = names_given_by(getattr(vector.unwrapped, "envs", [vector])[0])
        # Some versions keep the metadata in a dict that all instances share, so the attribute comes first.
        mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._restarting = np.zeros(self.num_envs, bool)
        self._statistics = [innermost_statistics(env) for env in getattr(vector.unwrapped, "envs", ())]
        self._own_statistics, self.time_limit = innermost_statistics(vector), shared_time_limit(vector.unwrapped)
        self._wrappers = [found for each in with_copies(vector) if (found := LearningWrappers(each))]
        self.may_learn = bool(self._wrappers)
        self.can_judge = hasattr(vector.unwrapped, "envs") and can_judge(self.judge())
        vars(vector.unwrapped)["_add_info"] = functools.partial(_add_what_fits, vector.unwrapped)

    def reset(self, seed: int | None, observe: Callable, group_size: int = 1) -> Any:
        self._restarting[:] = False
        seeds: Any = seed
        if seed is not None and group_size > 1:
            if not hasattr(self._vector.unwrapped, "call"):
                raise BrokenEnvironment("its copies cannot be seeded one by one; give its id, or a SyncVectorEnv")
            seeds = [seed + index // group_size for index in range(self.num_envs)]
        batch, info = self._call(self._vector.reset, 2, seed=seeds)
        self._infos, self._gone = [info] * self.num_envs, {}
        return observe(batch)

    def send(self, chosen: np.ndarray, actions: Actions) -> None:
        self._sent = actions[chosen]

    def receive(self, observe: Callable) -> Played:
        batch, *columns, info = self._call(self._vector.step, 5, self._sent)
        reward, terminated, truncated = _outcomes(columns, self.num_envs)
        ended, valid = terminated | truncated, ~self._restarting
        self._of_step, self._infos, self._gone = info, [info] * self.num_envs, {}
        observation = successor = observe(batch, ended)
        lasts = {index: self._last_info(index) for index in np.flatnonzero(ended).tolist()}
        scores = self._scores(lasts, ended)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._restarting = ended
        elif ended.any() and self._mode == AutoresetMode.SAME_STEP:
            rows = enumerate(iterate(self._vector.observation_space, batch))
            frames = [of_copy(info, i)["final_obs"] if ended[i] else row for i, row in rows]
            self._gone = lasts
            successor = observe(stacked(self.observation_space, frames, terminated), ended)
        elif ended.any():
            batch, fresh = self._restart(ended)
            self._infos = [fresh if has_ended else info for has_ended in ended]
            observation = observe(batch)
        infos = {index: numbers_in(last) for index, last in lasts.items()}
        no = np.zeros_like(ended)
        return Played(observation, reward, terminated, truncated, successor, no, valid, scores, infos)

    def masks(self, source: str) -> list[Any]:
        """Returns each copy's action mask for the observation that is being read.

        The last mask of a game that has restarted may be unknown.
        """
        if source == masks.INFO:
            return [entry(self._gone.get(i, of_copy(info, i)), masks.NAME) for i, info in enumerate(self._infos)]
        vector = self._vector.unwrapped
        has_method = hasattr(vector, "call") and all(vector.call("has_wrapper_attr", "action_masks"))
        found = vector.call("action_masks") if has_method else [None] * self.num_envs
        return [None if index in self._gone else mask for index, mask in enumerate(found)]

    def judge(self) -> Any:
        return with_copies(self._vector)[1]

    def infos(self) -> list[Any]:
        return list(map(self._last_info, range(self.num_envs)))

    def info(self, key: str) -> list[Any]:
        return [entry(self._last_info(index), key) for index in range(self.num_envs)]

    def scores_so_far(self) -> list[Any]:
        around = self._own_statistics.episode_returns if self._own_statistics else [None] * self.num_envs
        inside = self._statistics or [None] * self.num_envs
        return [counter.episode_returns if counter else other for counter, other in zip(inside, around, strict=True)]

    def wrapper_statistics(self) -> Statistics:
        """Returns the statistics of the vector environment's own wrappers, and of its first copy's."""
        return {name: text for each in self._wrappers[1::-1] for name, text in each.read().items()}

    def teach_wrappers(self, statistics: Statistics, frozen: bool) -> None:
        teach(self._vector, statistics, frozen, self._wrappers)

    def _restart(self, ended: np.ndarray) -> tuple[Any, ...]:
        """Resets the copies that have ended, and keeps the episode totals of the others.

        Gymnasium's counter never sees which copies restart, and would clear the totals of all.
        """
        counter = self._own_statistics
        kept = {name: getattr(counter, name) * ~ended for name in ("episode_returns", "episode_lengths") if counter}
        result = self._call(self._vector.reset, 2, options={"reset_mask": ended.copy()})
        for name, totals in kept.items():
            setattr(counter, name, totals)
        return result

    def _last_info(self, index: int) -> Any:
        """Returns a copy's `info` of the last step itself, even where the copy has restarted in it."""
        own = of_copy(self._of_step, index)
        final = entry(own, "final_info")
        return own if final is None else {"episode": entry(own, "episode")} | final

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
                stacked(with_characters(self._vector.unwrapped.single_observation_space), seen)
            raise
        return checked_batch(self.observation_space, batch, self.num_envs, count == 5 and rest[1]), *rest

    def _scores(self, lasts: dict[int, Any], ended: np.ndarray) -> dict[int, float]:
        scores, has_restarted = dict[int, float](), self._mode == AutoresetMode.SAME_STEP
        for index, last in lasts.items():
            counter = self._statistics[index] if self._statistics and not has_restarted else None
            score = counter.episode_returns if counter else reported_episode(last)[0]
            scores |= {} if score is None else {index: float(score)}
        if has_restarted and (counter := self._own_statistics):
            # Gymnasium's wrapper takes the next step for filler, and would leave its reward out.
            counter.episode_returns[ended], counter.episode_lengths[ended], counter.prev_dones = 0, 0, ended & False
        return scores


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
    """Adds a copy's `info` to the batch's, and skips any key whose value does not fit.

    Gymnasium puts each key's values into one array, and raises where the copies give different types.
    """
    for key, value in info.items() if isinstance(info, Mapping) else ():
        with suppress(AttributeError, IndexError, OverflowError, TypeError, ValueError):
            infos = type(vector)._add_info(vector, infos, {key: value}, index)
    return infos
