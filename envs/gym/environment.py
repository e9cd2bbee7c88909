"""Any Gymnasium environment."""

import functools
import importlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from jaxcade import masks
from jaxcade.envs import checks
from jaxcade.envs.actions import actions_for
from jaxcade.envs.base import NO_INFO_YET, Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.checks import BrokenEnvironment
from jaxcade.envs.cores import core_count
from jaxcade.envs.gym.batches import Copies, Vector
from jaxcade.envs.gym.goals import Goals, shows_goals
from jaxcade.envs.gym.scores import keeping_score
from jaxcade.envs.gym.tensors import with_arrays
from jaxcade.envs.gym.workers import Factory, is_slow
from jaxcade.envs.names import import_extra
from jaxcade.envs.observations.own_spaces import OwnSpaces
from jaxcade.envs.observations.screens import picture_of
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.options import Options, needs_arguments
from jaxcade.envs.spec import MAX_EPISODE_STEPS, ArraySpec, EnvSpec, Observation

_SUITES = {
    ("minigrid-", "babyai-"): ("minigrid", "minigrid"),
    ("fetchreach", "fetchpush", "fetchslide", "fetchpickandplace", "pointmaze_", "antmaze_"): (
        "gymnasium_robotics",
        "robotics",
    ),
}
"""This maps how ids begin to the packages, and our extras, that register those environments on import."""
_WITHOUT_MASKS = "To play without masks, give masks=False or --no-masks"
_MOST_STEPS_BETWEEN_READINGS = 256


class Gym(Environment):
    observer: Observer
    _may_miss_masks = _is_frozen = False
    _goals: Goals | None = None
    _unplayed: Any = None
    """This holds the first observations of the games that the search for masks has started, if those come next."""
    _next_reading = 0
    """At this step, the environment next reads what its wrappers have learned."""

    def __init__(self, games: Copies | Vector, seed: int, id: str = "", name: str = "", factored: bool = False) -> None:
        self._games, self.num_envs, self._seed = games, games.num_envs, seed
        self._name = id or name or "the environment"
        self._actions_for = functools.partial(actions_for, games.action_space, id or "this environment", factored)
        self._actions = self._actions_for()
        self.helper_processes, self._steps = games.processes, 0
        self.time_limit = games.time_limit
        self._scores: dict[int, float] = {}
        self._info_examples: dict[str, Any] = {}
        self._mask: ArraySpec | None = None
        codes, controls = self._actions.codes, self._actions.controls
        self.spec = EnvSpec(id, {}, codes, controls=controls, name="" if id else name, action_names=games.action_names)
        self.observe_by(Observer(games.observation_space))
        self.reseed(0)

    def observe_by(self, observer: Observer) -> None:
        self.observer, own = observer, OwnSpaces(observer.space, self._games.action_space, is_jax=False)
        observation, self._games.observation_space = masks.with_mask(observer.spec, self._mask), observer.space
        self.spec = replace(self.spec, observation=observation, spaces=own.to_json(), layout=observer.layout)
        self.spec = replace(self.spec, has_goals=self._games.can_judge and shows_goals(observer))

    def open_goals(self) -> Goals:
        self._goals = Goals(self._games.judge(), self.observer, self.shaping)
        return self._goals

    def use_masks(self, wanted: bool) -> None:
        """Puts any legal-action masks into the observations, or takes them out.

        It starts the first games to look for them.
        """
        source, self._mask, self._actions = "", None, self._actions_for()
        if wanted := wanted and self._actions.has_choices:
            source, batch = self._guarded(self._games.reset, self._first_seed(0), self._find_masks)
            self._unplayed = batch if self._next_seed == self._first_seed(0) else None
        if source:
            self._actions = self._actions_for(entries=masks.flat(self._masks(source, batch)[0]).size)
            self._mask = ArraySpec.of(self._guarded(self._legal, source, batch, False), 1)
        observation = masks.with_mask(masks.without_mask(self.spec.observation), self._mask)
        actions: Any = {"actions": self._actions.codes, "controls": self._actions.controls}
        self.spec = replace(self.spec, observation=observation, masks=source, **actions)
        self._may_miss_masks = wanted and not source

    def _find_masks(self, batch: Any) -> tuple[str, Any]:
        sources = masks.OBSERVATION, masks.INFO, masks.METHOD
        return next((each for each in sources if self._masks(each, batch)[0] is not None), ""), batch

    def _masks(self, source: str, batch: Any) -> Any:
        if source != masks.OBSERVATION:
            return self._games.masks(source)
        return batch.get(masks.NAME, [None]) if isinstance(batch, dict) else [None]

    def _legal(self, source: str, batch: Any, ended: Any) -> np.ndarray:
        """Returns each copy's legal actions. Where a game has ended, a mask may be missing or allow nothing."""
        rows = []
        for mask, is_over in zip(self._masks(source, batch), np.broadcast_to(ended, self.num_envs), strict=True):
            try:
                legal = None if mask is None else self._actions.legal(masks.flat(mask)[None])[0]
            except (TypeError, ValueError) as error:
                raise BrokenEnvironment(f"{error}. {_WITHOUT_MASKS}") from None
            is_usable = legal is not None and self._actions.leaves_a_choice(legal)
            if not (is_usable or is_over):
                raise BrokenEnvironment(f"{source} {'is missing' if legal is None else 'allows no action'}")
            rows.append(legal if is_usable else np.ones(self._actions.mask_size))
        return np.array(rows, np.uint8)

    def teach_wrappers(self, statistics: dict[str, str], frozen: bool) -> None:
        self._games.teach_wrappers(statistics, frozen)
        self._unplayed = None
        self.spec, self._is_frozen = replace(self.spec, wrapper_statistics=statistics), frozen

    def _read_wrappers(self) -> None:
        """Copies the wrappers' statistics into the spec, ever more rarely, as they move ever more slowly."""
        if self._games.may_learn and not self._is_frozen and self._steps >= self._next_reading:
            self.spec = replace(self.spec, wrapper_statistics=self._games.wrapper_statistics() or None)
            self._next_reading = self._steps + min(self._steps // 32, _MOST_STEPS_BETWEEN_READINGS)

    def _first_seed(self, branch: int) -> int:
        return int(copy_seeds(self._seed, 1, branch)[0]) // 2  # halved, to leave room for counting up from it

    def reseed(self, branch: int) -> None:
        self._next_seed: int | None = self._first_seed(branch)
        self._unplayed = None

    def start_games(self) -> Observation:
        if self._unplayed is None:
            self._latest = self._guarded(self._games.reset, self._next_seed, self._observe)
        else:
            self._latest = self._guarded(self._observe, self._unplayed)
        self._next_seed = self._unplayed = None
        return self._latest

    def start_in_groups(self, size: int, branch: int) -> Observation:
        self._latest = self._guarded(self._games.reset, self._first_seed(branch), self._observe, size)
        self._unplayed = None
        return self._latest

    def send(self, actions: np.ndarray) -> None:
        self._guarded(self._games.send, checked_actions(self, actions), self._actions)

    def receive(self) -> Step:
        self._steps += 1
        return self._guarded(self._step)

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return np.array([self._scores.get(index, total) for index, total in enumerate(totals)])

    def scores_so_far(self, totals: np.ndarray) -> np.ndarray:
        counted = zip(self._games.scores_so_far(), totals, strict=True)
        return np.array([total if score is None else float(np.ravel(score)[0]) for score, total in counted])

    def info(self, key: str) -> np.ndarray:
        """Returns each copy's entry for a key in the last step's `info`.

        A copy that lacks the key, as one may that is restarting, gives zeros.
        """
        if not self._steps:
            raise RuntimeError(NO_INFO_YET)
        values = self._games.info(key)
        if (example := next((each for each in values if each is not None), self._info_examples.get(key))) is None:
            raise BrokenEnvironment.at(self._name, self._steps, f"its info lacks {key!r}, which the learner asks for")
        self._info_examples[key] = example
        return np.array([np.zeros_like(example) if each is None else each for each in values])

    def render(self) -> np.ndarray:
        """Returns the environment's own picture, or else the image that the agent sees."""
        try:
            picture = self._games.render()
        except gymnasium.error.DependencyNotInstalled as error:
            raise ImportError(f"{self.spec.id} cannot draw itself: {error}") from error
        return picture_of(self._latest, self.spec.id) if picture is None else np.asarray(picture)

    def close(self) -> None:
        self._games.close()

    def get_state(self) -> dict[str, Any] | None:
        if not (isinstance(self._games, Copies) and self._games.can_save) or self._next_seed is not None:
            return None
        return {"games": self._games.get_states(), "steps": self._steps}

    def set_state(self, state: dict[str, Any]) -> None:
        assert isinstance(self._games, Copies)
        self._games.set_states(state["games"])
        self._steps, self._next_seed, self._unplayed = state["steps"], None, None

    def _step(self) -> Step:
        played = self._games.receive(self._observe)
        checks.check_rewards(played.reward)
        self._read_wrappers()
        if self._goals:
            self._goals.latest_infos = self._games.infos()
        self._latest, self._scores, self.final_infos = played.observation, played.scores, played.infos
        is_over = (played.terminated | played.truncated) & ~played.goes_on
        endings = is_over & played.terminated, is_over & ~played.terminated
        return Step(played.observation, played.reward, *endings, played.successor, played.goes_on, played.valid)

    def _observe(self, batch: Any, ended: Any = False) -> Observation:
        checks.check_finite(observation := self.observer(batch))
        if self._may_miss_masks and self._steps:
            self._may_miss_masks = False
            if source := self._find_masks(batch)[0]:
                raise BrokenEnvironment(f"step gives {source}, so reset must give one too. {_WITHOUT_MASKS}")
        return masks.with_mask(observation, self._legal(self.spec.masks, batch, ended) if self._mask else None)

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


def from_id(
    name: str, num_envs: int, seed: int, render: bool, processes: int | None, options: Options, factored: bool
) -> Gym:
    module, colon, own = name.rpartition(":")
    if colon and not all(part.isidentifier() for part in module.split(".")):
        raise ValueError(f"gym:{name} must be gym:ID or gym:MODULE:ID, with a module's name and not a file's path")
    if module:
        importlib.import_module(module)
    for starts, (package, extra) in _SUITES.items():
        if own.lower().startswith(starts) and not module and own not in gymnasium.registry:
            import_extra(package, extra)
    name = f"{module}{colon}{_as_registered(own)}"
    # Its checker would warn of the faults that we name.
    ours: dict[str, Any] = {"disable_env_checker": True}
    try:
        with Options(options.arguments).builder(functools.partial(gymnasium.make, name, **ours), name)() as probe:
            registered = gymnasium.spec(probe.spec.id) if probe.spec else name
            if render and "rgb_array" in probe.metadata.get("render_modes", ()):
                ours["render_mode"] = "rgb_array"
            gets_a_limit = any("TimeLimit" in each for each in options.wrappers)
            if probe.spec and probe.spec.max_episode_steps is None and not gets_a_limit:
                ours["max_episode_steps"] = MAX_EPISODE_STEPS
    except gymnasium.error.Error as error:
        raise ValueError(f"Gymnasium cannot make {name}: {error}") from error
    # By its entry and not its name, which another process may never have had registered.
    factory = options.builder(functools.partial(gymnasium.make, registered, **ours), name, keeping_score)
    recipe = functools.partial(from_factory, factory, num_envs, id=f"gym:{name}", factored=factored)
    env = recipe(seed=seed, processes=processes)
    env.recipe = recipe
    return env


def _as_registered(name: str) -> str:
    """Returns an id, with or without a version, in the letter case of Gymnasium's registry."""
    known = [spelling for each in gymnasium.registry for spelling in (each, each.rpartition("-v")[0])]
    return name if name in known else next((each for each in known if each.lower() == name.lower()), name)


def from_factory(
    factory: Factory, num_envs: int, seed: int, id: str = "", processes: int | None = 0, factored: bool = False
) -> Gym:
    if processes is None and min(num_envs, core_count()) > 1 and is_slow(factory):
        with suppress(Exception):  # nobody asked for processes, and not every game can be built in one
            return from_factory(factory, num_envs, seed, id, core_count(), factored)
    copies = Copies(factory, num_envs, processes or 0, seed)
    return Gym(copies, seed, id, copies.name, factored)


def from_object(env: Any, num_envs: int, seed: int, processes: int | None, options: Options, factored: bool) -> Gym:
    if options and not callable(env):
        raise ValueError("env_args and wrappers are for an id or a function, and this environment is built already")
    env = with_arrays(env)
    if isinstance(env, VectorEnv):
        if num_envs not in (1, env.num_envs):
            raise ValueError(f"num_envs is {num_envs}, but this vector environment has {env.num_envs} copies")
        inner = getattr(env.unwrapped, "envs", [env])[0].unwrapped
        return Gym(Vector(env), seed, "", env.spec.id if env.spec else type(inner).__name__, factored)
    if isinstance(env, gymnasium.Env):
        if num_envs != 1:
            raise ValueError(f"for {num_envs} copies, pass a function that builds the environment, not one copy")
        return from_factory(lambda: env, 1, seed, factored=factored)
    if callable(env):
        if not options.arguments and needs_arguments(env):
            raise ValueError(
                "the function that builds the environment needs arguments; give each as --env-arg KEY=VALUE"
            )
        factory = options.builder(env, "this environment", keeping_score)
        return from_factory(factory, num_envs, seed, "", processes, factored)
    raise TypeError(f"expected an id, a Gymnasium environment or a function that builds one, not {env!r}")
