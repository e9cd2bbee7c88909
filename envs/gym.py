"""Any Gymnasium environment with discrete actions."""

import functools
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import iterate

from jaxcade.envs.base import Environment, Step, checked_actions, copy_seeds
from jaxcade.envs.own_spaces import OwnSpaces
from jaxcade.envs.screens import picture_of
from jaxcade.envs.spaces import Observer
from jaxcade.envs.spec import MAX_EPISODE_STEPS, EnvSpec, Observation

_MAX_ACTIONS = 4096


class Gym(Environment):
    """Gives a vector environment the same face in each autoreset mode."""

    def __init__(self, vector: VectorEnv, seed: int, id: str = "") -> None:
        self._vector = vector
        self._codes = action_codes(vector.single_action_space, id or "this environment")
        self._observe = Observer(vector.single_observation_space)
        # Some versions keep the metadata in a dict that all instances share, so the attribute comes first.
        mode = getattr(vector.unwrapped, "autoreset_mode", None) or vector.metadata.get("autoreset_mode")
        self._mode = AutoresetMode(mode or AutoresetMode.NEXT_STEP)
        self._seed = seed
        self.reseed(0)
        self._restarting = np.zeros(vector.num_envs, bool)
        self.num_envs = vector.num_envs
        own = OwnSpaces(vector.single_observation_space, vector.single_action_space, is_jax=False)
        self.spec = EnvSpec(id, self._observe.spec, tuple(range(len(self._codes))), spaces=own.to_json())

    def reseed(self, branch: int) -> None:
        # Halved, to leave room for Gymnasium to count up from it.
        self._next_seed: int | None = int(copy_seeds(self._seed, 1, branch)[0]) // 2

    def start_games(self) -> Observation:
        batch, _ = self._vector.reset(seed=self._next_seed)
        self._next_seed = None
        self._restarting[:] = False
        self._latest = self._observe(self._rows(batch))
        return self._latest

    def send(self, actions: np.ndarray) -> None:
        self._actions = self._codes[checked_actions(self, actions)]

    def receive(self) -> Step:
        batch, reward, terminated, truncated, info = self._vector.step(self._actions)
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        ended, valid = terminated | truncated, ~self._restarting
        rows = self._rows(batch)
        self._latest = successor = self._observe(rows)
        if self._mode == AutoresetMode.NEXT_STEP:
            self._restarting = ended
        elif ended.any() and self._mode == AutoresetMode.SAME_STEP:
            successor = self._observe([info["final_obs"][i] if ended[i] else row for i, row in enumerate(rows)])
        elif ended.any():
            batch, _ = self._vector.reset(options={"reset_mask": ended.copy()})
            self._latest = self._observe(self._rows(batch))
        reward = np.array(reward, np.float64)
        return Step(self._latest, reward, terminated, truncated & ~terminated, successor, np.zeros_like(ended), valid)

    def render(self) -> np.ndarray:
        """The environment's own picture, or else the image that the agent sees."""
        if self._vector.render_mode == "rgb_array":
            first = self._vector.envs[0] if isinstance(self._vector, SyncVectorEnv) else None
            try:
                return np.asarray(first.render() if first else self._vector.render()[0])  # type: ignore[index]
            except gymnasium.error.DependencyNotInstalled as error:
                raise ImportError(f"{self.spec.id} cannot draw itself: {error}") from error
        return picture_of(self._latest, self.spec.id)

    def close(self) -> None:
        self._vector.close()

    def _rows(self, batch: Any) -> Any:
        return batch if isinstance(batch, np.ndarray) else list(iterate(self._vector.observation_space, batch))


def from_id(name: str, num_envs: int, seed: int, render: bool) -> Gym:
    if not all(part.isidentifier() for part in name.rpartition(":")[0].split(".")) and ":" in name:
        raise ValueError(f"gym:{name} must be gym:ID or gym:MODULE:ID, with a module's name and not a file's path")
    try:
        with gymnasium.make(name) as probe:
            options: dict[str, Any] = {}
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
    env = recipe(seed=seed)
    env.recipe = recipe
    return env


def from_factory(factory: Callable[[], gymnasium.Env], num_envs: int, seed: int, id: str = "") -> Gym:
    # We reset by ourselves, after copying the last frame: an environment may reuse its buffer for the next.
    return Gym(SyncVectorEnv([factory] * num_envs, copy=False, autoreset_mode=AutoresetMode.DISABLED), seed, id)


def from_object(env: Any, num_envs: int, seed: int) -> Gym:
    if isinstance(env, VectorEnv):
        if num_envs not in (1, env.num_envs):
            raise ValueError(f"num_envs is {num_envs}, but this vector environment has {env.num_envs} copies")
        return Gym(env, seed)
    if isinstance(env, gymnasium.Env):
        if num_envs != 1:
            raise ValueError(f"for {num_envs} copies, pass a function that builds the environment, not one copy")
        return from_factory(lambda: env, 1, seed)
    if callable(env):
        return from_factory(env, num_envs, seed)
    raise TypeError(f"expected an id, a Gymnasium environment or a function that builds one, not {env!r}")


def action_codes(space: spaces.Space, name: str) -> np.ndarray:
    """What to send for each action index. Several discrete branches give every combination."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        kind = "continuous actions" if isinstance(space, spaces.Box) else "actions"
        raise ValueError(
            f"{name} has {kind} from {space}, and these learners choose among discrete ones. "
            "Wrap it in gymnasium.wrappers.DiscretizeAction, or pick another environment."
        )
    sizes = np.asarray(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    count = sizes.prod(dtype=float)
    if count > _MAX_ACTIONS:
        raise ValueError(f"{name} has {count:,.0f} actions; the limit is {_MAX_ACTIONS:,}")
    combinations = np.array(list(np.ndindex(*sizes.flat)))
    return (combinations.reshape(-1, *sizes.shape) + space.start).astype(space.dtype)
