"""Some copies of a Gymnasium game, which are stepped in turn: in this process, or in another."""

import os
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.util import Finalize
from statistics import median
from typing import Any

import cloudpickle
import gymnasium
import numpy as np
from gymnasium import wrappers

from jaxcade import masks
from jaxcade.envs.actions import actions_for
from jaxcade.envs.checks import STEP_CONTRACT, BrokenEnvironment
from jaxcade.envs.global_generators import seed_globals
from jaxcade.envs.gym.goals import can_judge
from jaxcade.envs.gym.saveable import Saveable
from jaxcade.envs.gym.scores import innermost_statistics
from jaxcade.envs.infos import entry, numbers_in, reported_episode
from jaxcade.envs.meanings import names_given_by
from jaxcade.envs.observations.wrapper_statistics import LearningWrappers, Statistics, teach
from jaxcade.envs.spawning import end_with_the_host, spawn

SLOW_SECONDS = 0.0005
"""A step that takes this long outweighs its trip through a pipe."""
_TIMED_STEPS, _CLOSING_SECONDS = 5, 5

Factory = Callable[[], gymnasium.Env]


class Bank:
    """A bank holds some copies of a game and the latest `info` of each, of which only what is asked for leaves it."""

    def __init__(self, factory: Factory, count: int) -> None:
        self.envs = [factory() for _ in range(count)]
        if len({id(getattr(env, "unwrapped", env)) for env in self.envs}) < count:
            raise ValueError("the function gives the same environment each time; let it build a new one")
        self._statistics = [innermost_statistics(env) for env in self.envs]
        self._wrappers = list(map(LearningWrappers, self.envs))

    def ask(self, method: str, *arguments: Any) -> None:
        self._asked = method, arguments

    def answer(self) -> Any:
        return getattr(self, self._asked[0])(*self._asked[1])

    def describe(self) -> list[tuple[gymnasium.Space, gymnasium.Space, str, int | None, tuple[str, ...]]]:
        return [
            (env.observation_space, env.action_space, _name_of(env), time_limit(env), names_given_by(env))
            for env in self.envs
        ]

    def reset(self, seeds: list[int | None]) -> list[Any]:
        results = [parts(env.reset(seed=seed, options=None), 2) for env, seed in zip(self.envs, seeds, strict=True)]
        self._infos = [info for _, info in results]
        return [observation for observation, _ in results]

    def step(self, actions: list[Any]) -> list[tuple[Any, ...]]:
        """Steps each copy, and returns its observation, its reward, and whether it terminated or was truncated."""
        results = [parts(env.step(action), 5) for env, action in zip(self.envs, actions, strict=True)]
        self._infos = [result[-1] for result in results]
        self._of_step = list(self._infos)
        return [result[:-1] for result in results]

    def info(self, key: str) -> list[Any]:
        return [entry(info, key) for info in self._of_step]

    def masks(self, source: str) -> list[Any]:
        """Returns each copy's action mask from this source, or None for a copy that has none there."""
        if source == masks.INFO:
            return [entry(info, masks.NAME) for info in self._infos]
        return list(map(_masks_by_method, self.envs))

    def restart(self, ended: list[bool]) -> list[tuple[Any, Any, bool, dict[str, float]]]:
        """Restarts each game that has ended.

        For each, it returns a first observation, any reported return, whether it only lost a life, and the numbers in
        its last `info`.
        """
        restarts = []
        for index in (index for index, has_ended in enumerate(ended) if has_ended):
            counter, reported = self._statistics[index], reported_episode(self._infos[index])
            score, length = (counter.episode_returns, counter.episode_lengths) if counter else reported
            observation, self._infos[index] = parts(self.envs[index].reset(seed=None, options=None), 2)
            # A wrapper that ends an episode at each lost life does not reset the game inside it.
            goes_on = bool(counter and counter.episode_lengths >= length > 0 and reported[0] is None)
            restarts.append((observation, score, goes_on, numbers_in(self._of_step[index])))
        return restarts

    def infos(self) -> list[Any]:
        return self._of_step

    def can_save(self) -> list[bool]:
        return [isinstance(env, Saveable) for env in self.envs]

    def get_states(self) -> list[Any]:
        return [env.get_state() for env in self.envs]  # type: ignore[attr-defined]

    def set_states(self, states: list[Any]) -> list[Any]:
        return [env.set_state(state) for env, state in zip(self.envs, states, strict=True)]  # type: ignore[attr-defined]

    def can_judge(self) -> list[bool]:
        return [can_judge(self.envs[0])]

    def may_learn(self) -> list[bool]:
        return [bool(self._wrappers[0])]

    def wrapper_statistics(self) -> list[Statistics]:
        return [self._wrappers[0].read()]

    def teach_wrappers(self, statistics: Statistics, frozen: bool) -> list[Any]:
        teach(self.envs[0], statistics, frozen, self._wrappers)
        return []

    def scores_so_far(self) -> list[Any]:
        """Returns each copy's raw score so far, or None for a copy in which nothing counts it."""
        return [counter and counter.episode_returns for counter in self._statistics]

    def render(self) -> Any:
        return self.envs[0].render() if self.envs[0].render_mode == "rgb_array" else None

    def close(self) -> None:
        for env in self.envs:
            env.close()


class RemoteBank:
    """A remote bank is a `Bank` in a process of its own, which works between `ask` and `answer`."""

    def __init__(self, factory: Factory, count: int, seed: int) -> None:
        recipe, (self._pipe, far) = cloudpickle.dumps((factory, count)), Pipe()
        with far:
            process = spawn(_serve, recipe, far, seed)
        # Also as Python exits, where multiprocessing would wait for ever for a process that ignores SIGTERM.
        self.close = Finalize(self, _stop, (process, self._pipe), exitpriority=0)
        self._is_owed, self._answer = False, b""

    def ask(self, method: str, *arguments: Any) -> None:
        self._wait()  # an error or an interrupt may have left an answer unread
        self._pipe.send((method, arguments))
        self._is_owed = True

    def answer(self) -> Any:
        if isinstance(answer := cloudpickle.loads(self._wait()), BaseException):
            raise answer
        return answer

    def render(self) -> Any:
        """Returns the first copy's picture. Any answer that is owed can still be had afterwards."""
        owed = self._wait()
        self.ask("render")
        picture, self._answer = self.answer(), owed
        return picture

    def _wait(self) -> bytes:
        if self._is_owed:
            self._answer, self._is_owed = self._pipe.recv_bytes(), False
        return self._answer


def _stop(process: Any, pipe: Any) -> None:
    pipe.close()
    process.join(_CLOSING_SECONDS)
    process.kill()
    process.join()


def _serve(recipe: bytes, pipe: Any, seed: int) -> None:
    end_with_the_host()
    seed_globals(seed)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a scheduler sends it to all, and the host must finish its step
    os.environ.setdefault("JAX_PLATFORMS", "cpu")  # a game that uses JAX must leave the accelerator to the learner
    bank = None
    with suppress(EOFError, OSError):
        while True:
            method, arguments = pipe.recv()
            try:
                bank = bank or Bank(*cloudpickle.loads(recipe))
                if method == "reset" and (first_seed := arguments[0][0]) is not None:
                    seed_globals(first_seed)  # or a resumed run would play its first games again
                answer = cloudpickle.dumps(getattr(bank, method)(*arguments))
            except (BrokenEnvironment, SystemExit) as error:
                answer = cloudpickle.dumps(error)
            except Exception:
                answer = cloudpickle.dumps(BrokenEnvironment(f"it raised in its process:\n{traceback.format_exc()}"))
            pipe.send_bytes(answer)
    if bank:
        bank.close()


def is_slow(factory: Factory) -> bool:
    """Returns whether a game is slow to step, by timing a few steps of a spare copy.

    A game that fails is left for the run itself to report.
    """
    seconds = []
    with suppress(Exception, SystemExit), closing(factory()) as env:
        env.reset(seed=0)
        actions = actions_for(env.action_space)
        for _ in range(_TIMED_STEPS):
            action, started = actions[actions.first], time.perf_counter()
            endings = env.step(action)[2:4]
            seconds.append(time.perf_counter() - started)
            if np.any(endings):
                env.reset()
    return len(seconds) == _TIMED_STEPS and median(seconds) >= SLOW_SECONDS


def _masks_by_method(env: Any) -> Any:
    has_method = isinstance(env, gymnasium.Env) and env.has_wrapper_attr("action_masks")
    found = env.get_wrapper_attr("action_masks") if has_method else None
    return found() if callable(found) else found


def time_limit(env: Any) -> int | None:
    """Returns an environment's time limit without reading `spec`, which copies it and warns of what it cannot copy."""
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, wrappers.TimeLimit):
        env = env.env
    return env.time_limit if isinstance(env, Saveable) else getattr(env, "_max_episode_steps", None)


def shared_time_limit(vector: Any) -> int | None:
    """Returns the longest time limit of a vector environment's copies, if each has one."""
    if not hasattr(vector, "call"):
        return getattr(vector, "max_episode_steps", None)
    name = "_max_episode_steps"
    limits: Any = vector.call(name) if all(vector.call("has_wrapper_attr", name)) else [None]
    return max(limits) if all(limits) else None


def _name_of(env: Any) -> str:
    """Returns an environment's id if it is registered, as one class may serve several, and else its class's name."""
    game = getattr(env, "unwrapped", env)
    return getattr(getattr(game, "spec", None), "id", type(game).__name__)


def parts(result: Any, count: int) -> tuple[Any, ...]:
    if not isinstance(result, tuple | list) or len(result) != count:
        given = f"{len(result)} values" if isinstance(result, tuple) else f"a {type(result).__name__}"
        raise BrokenEnvironment(f"{'step' if count == 5 else 'reset'} returned {given}; {STEP_CONTRACT}")
    return tuple(result)
