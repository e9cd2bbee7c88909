"""Any Gymnasium environment with discrete actions."""

import functools
import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from jaxcade.envs import checks
from jaxcade.envs.actions import Actions
from jaxcade.envs.base import Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.cores import core_count
from jaxcade.envs.gym_banks import Factory, is_slow
from jaxcade.envs.gym_batches import Copies, Vector
from jaxcade.envs.own_spaces import OwnSpaces
from jaxcade.envs.screens import picture_of
from jaxcade.envs.spaces import Observer
from jaxcade.envs.spec import MAX_EPISODE_STEPS, EnvSpec, Observation


class Gym(Environment):
    observer: Observer

    def __init__(self, games: Copies | Vector, seed: int, id: str = "", name: str = "") -> None:
        self._games, self.num_envs, self._seed = games, games.num_envs, seed
        self._name = id or name or "the environment"
        self._actions = Actions(games.action_space, id or "this environment")
        self.helper_processes, self._steps = games.processes, 0
        self._scores: dict[int, float] = {}
        self.spec = EnvSpec(id, {}, tuple(range(len(self._actions))))
        self.observe_by(Observer(games.observation_space))
        self.reseed(0)

    def observe_by(self, observer: Observer) -> None:
        self.observer, own = observer, OwnSpaces(observer.space, self._games.action_space, is_jax=False)
        self.spec = replace(self.spec, observation=observer.spec, spaces=own.to_json(), layout=observer.layout)

    def reseed(self, branch: int) -> None:
        # Halved, to leave room for counting up from it.
        self._next_seed: int | None = int(copy_seeds(self._seed, 1, branch)[0]) // 2

    def start_games(self) -> Observation:
        self._latest = self._guarded(self._games.reset, self._next_seed, self._observe)
        self._next_seed = None
        return self._latest

    def send(self, actions: np.ndarray) -> None:
        self._guarded(self._games.send, checked_actions(self, actions), self._actions)

    def receive(self) -> Step:
        self._steps += 1
        return self._guarded(self._step)

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return np.array([self._scores.get(index, total) for index, total in enumerate(totals)])

    def render(self) -> np.ndarray:
        """The environment's own picture, or else the image that the agent sees."""
        try:
            picture = self._games.render()
        except gymnasium.error.DependencyNotInstalled as error:
            raise ImportError(f"{self.spec.id} cannot draw itself: {error}") from error
        return picture_of(self._latest, self.spec.id) if picture is None else np.asarray(picture)

    def close(self) -> None:
        self._games.close()

    def _step(self) -> Step:
        played = self._games.receive(self._observe)
        checks.check_rewards(played.reward)
        self._latest, self._scores = played.observation, played.scores
        is_over = (played.terminated | played.truncated) & ~played.goes_on
        endings = is_over & played.terminated, is_over & ~played.terminated
        return Step(played.observation, played.reward, *endings, played.successor, played.goes_on, played.valid)

    def _observe(self, batch: Any) -> Observation:
        checks.check_finite(observation := self.observer(batch))
        return observation

    def _guarded(self, work: Callable, *arguments: Any) -> Any:
        try:
            return work(*arguments)
        except BrokenEnvironment as error:
            raise BrokenEnvironment.at(self._name, self._steps, error) from None
        except SystemExit as error:
            fault = f"it called sys.exit({error.code!r}); to end an episode, return terminated=True"
            raise BrokenEnvironment.at(self._name, self._steps, fault) from error
        except (ConnectionError, EOFError) as error:
            if not checks.is_from_machinery(error):
                raise
            raise BrokenEnvironment.at(self._name, self._steps, "its process has ended, as by sys.exit") from error
        except (AssertionError, IndexError, KeyError, TypeError, ValueError) as error:
            if not checks.is_from_machinery(error):
                raise
            fault = f"{error}; {checks.STEP_CONTRACT}, with an observation from {self._games.observation_space}"
            raise BrokenEnvironment.at(self._name, self._steps, fault) from error


def from_id(name: str, num_envs: int, seed: int, render: bool, processes: int | None = 0) -> Gym:
    module, colon, own = name.rpartition(":")
    if colon and not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"gym:{name} must be gym:ID or gym:MODULE:ID, with a module's name and not a file's path")
    if module:
        importlib.import_module(module)
    name = f"{module}{colon}{_as_registered(own)}"
    # Its checker would warn of the faults that we name.
    options: dict[str, Any] = {"disable_env_checker": True}
    try:
        with gymnasium.make(name, **options) as probe:
            registered = gymnasium.spec(probe.spec.id) if probe.spec else name
            if render and "rgb_array" in probe.metadata.get("render_modes", ()):
                options["render_mode"] = "rgb_array"
            if probe.spec and probe.spec.max_episode_steps is None:
                options["max_episode_steps"] = MAX_EPISODE_STEPS
    except gymnasium.error.Error as error:
        raise ValueError(f"Gymnasium cannot make {name}: {error}") from error
    # By its entry and not its name, which another process may never have had registered.
    factory = functools.partial(gymnasium.make, registered, **options)
    recipe = functools.partial(from_factory, factory, num_envs, id=f"gym:{name}")
    env = recipe(seed=seed, processes=processes)
    env.recipe = recipe
    return env


def _as_registered(name: str) -> str:
    """In the registry's letter case, with or without a version."""
    known = [spelling for each in gymnasium.registry for spelling in (each, each.rpartition("-v")[0])]
    return name if name in known else next((each for each in known if each.lower() == name.lower()), name)


def from_factory(factory: Factory, num_envs: int, seed: int, id: str = "", processes: int | None = 0) -> Gym:
    if processes is None and min(num_envs, core_count()) > 1 and is_slow(factory):
        with suppress(Exception):  # nobody asked for processes, and not every game can be built in one
            return from_factory(factory, num_envs, seed, id, core_count())
    copies = Copies(factory, num_envs, processes or 0)
    return Gym(copies, seed, id, copies.name)


def from_object(env: Any, num_envs: int, seed: int, processes: int | None = 0) -> Gym:
    if isinstance(env, VectorEnv):
        if num_envs not in (1, env.num_envs):
            raise ValueError(f"num_envs is {num_envs}, but this vector environment has {env.num_envs} copies")
        inner = getattr(env.unwrapped, "envs", [env])[0].unwrapped
        return Gym(Vector(env), seed, name=env.spec.id if env.spec else type(inner).__name__)
    if isinstance(env, gymnasium.Env):
        if num_envs != 1:
            raise ValueError(f"for {num_envs} copies, pass a function that builds the environment, not one copy")
        return from_factory(lambda: env, 1, seed)
    if callable(env):
        return from_factory(env, num_envs, seed, processes=processes)
    raise TypeError(f"expected an id, a Gymnasium environment or a function that builds one, not {env!r}")
