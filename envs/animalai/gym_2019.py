"""The 2019 Gym classes, whose `step` gives (observation, reward, done, info)."""

import math
import os
from typing import Any

import numpy as np
from gymnasium import spaces

from jaxcade.envs.animalai.actions import BRANCHES, MEANINGS, ActionFlattener
from jaxcade.envs.animalai.brains import BRAIN, BrainInfo, UnityEnvironment
from jaxcade.envs.animalai.player import UnityGymException
from jaxcade.envs.arena.config import ArenaConfig
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.base import Closing

_RETRO_SIDE = 84

Transition = tuple[Any, Any, Any, dict[str, Any]]


class _Gym(Closing):
    metadata = {"render.modes": ["rgb_array"]}  # noqa: RUF012
    reward_range = (-math.inf, math.inf)
    brain_name = BRAIN
    visual_obs: Any = None
    vector_obs: Any = None
    _env: UnityEnvironment

    @property
    def resolution(self) -> int:
        return self._env.resolution

    @property
    def unwrapped(self) -> Any:
        return self

    def render(self, mode: str = "rgb_array") -> Any:
        """Returns the latest image, as the agent got it."""
        return self.visual_obs

    def seed(self, seed: int | None = None) -> list[int]:
        if seed is None:
            return []
        self._env.seed(seed)
        return [seed]

    def close(self) -> None:
        self._env.close()


class AnimalAIWrapper(_Gym):
    """This environment shows one arena as 84x84 colour bytes, and has nine actions, or six that never reverse.

    `env_path` is the Unity player, or None for the JAX arena. `options` go to `UnityEnvironment`.
    """

    def __init__(
        self,
        worker_id: int,
        env_path: str | os.PathLike | None,
        config_path: str | os.PathLike | None,
        reduced_actions: bool = False,
        docker_training: bool = False,
        **options: Any,
    ) -> None:
        self._use(ArenaConfig(config_path))
        self.t = 0
        self._flattener = ActionFlattener((2, 3) if reduced_actions else BRANCHES)
        self.action_space = self._flattener.action_space
        self._env = UnityEnvironment(env_path, worker_id, worker_id, docker_training, **options)
        self.observation_space = spaces.Box(0, 255, (self.resolution, self.resolution, 3), np.uint8)

    def action_map(self, action: Any) -> dict[str, np.ndarray]:
        return {BRAIN: np.array([self._flattener.lookup_action(action)], float)}

    def reset(self, arenas_configurations: ArenaConfig | None = None) -> np.ndarray:
        info = self._env.reset(arenas_configurations or self.config)[BRAIN]
        if arenas_configurations:
            self._use(arenas_configurations)
        self.t = 0
        return self._see(info)

    def step(self, action: Any) -> Transition:
        info = self._env.step(self.action_map(action))[BRAIN]
        self.t += 1
        return self._see(info), info.rewards[0], info.local_done[0] or 0 < self.time_limit <= self.t, {}

    def _use(self, config: ArenaConfig) -> None:
        self.config = config
        self.time_limit = int(config.arenas.get(0, next(iter(config.arenas.values()), ArenaPlan())).t)

    def _see(self, info: BrainInfo) -> np.ndarray:
        self.visual_obs, self.vector_obs = _bytes(info.visual_observations[0][0]), info.vector_observations[0]
        return self.visual_obs


class AnimalAIEnv(_Gym):
    """This is the Gym environment of Animal-AI's 2019 release.

    With `retro`, it has nine actions and shows 84x84 grey bytes. Otherwise an action is (move, turn), and an
    observation is (image from 0 to 1, velocity).

    `environment_filename` is the Unity player, or None for the JAX arena. `options` go to `UnityEnvironment`. With
    several arenas, actions, rewards and dones are lists, and the observation is [a batch of images].
    """

    def __init__(
        self,
        environment_filename: str | os.PathLike | None = None,
        worker_id: int = 0,
        docker_training: bool = False,
        n_arenas: int = 1,
        seed: int = 0,
        arenas_configurations: ArenaConfig | None = None,
        greyscale: bool = False,
        retro: bool = True,
        inference: bool = False,
        resolution: int | None = None,
        **options: Any,
    ) -> None:
        if retro and n_arenas != 1:
            raise UnityGymException(f"retro is for one agent; pass retro=False with n_arenas={n_arenas}")
        self.retro, self.greyscale, self.number_agents = retro, greyscale, n_arenas
        self._flattener = ActionFlattener(BRANCHES)
        self._env = UnityEnvironment(
            environment_filename, worker_id, seed, docker_training, n_arenas, False, inference, resolution, **options
        )
        self.action_space = self._flattener.action_space if retro else spaces.MultiDiscrete(list(BRANCHES))
        self.observation_space = self._declared_observation()
        try:
            self.reset(arenas_configurations)
        except BaseException:
            self.close()
            raise

    def reset(self, arenas_configurations: ArenaConfig | None = None) -> Any:
        return self._transition(self._env.reset(arenas_configurations)[BRAIN])[0]

    def step(self, action: Any) -> Transition:
        if self.number_agents > 1 and not (isinstance(action, list) and len(action) == self.number_agents):
            raise UnityGymException(f"expected a list of {self.number_agents} actions, one per agent, not {action!r}")
        return self._transition(self._env.step(self._flattener.lookup_action(action) if self.retro else action)[BRAIN])

    def get_action_meanings(self) -> list[str]:
        """Returns a name for each action if `retro` is set, and otherwise for each branch."""
        return list(MEANINGS) if self.retro else ["MOVE", "TURN"]

    def _declared_observation(self) -> spaces.Space:
        if self.retro:
            return spaces.Box(0, 255, (_RETRO_SIDE, _RETRO_SIDE, 1), np.uint8)
        images = self.number_agents, self.resolution, self.resolution, 1 if self.greyscale else 3
        return spaces.Tuple([spaces.Box(0, 1, images), spaces.Box(-np.inf, np.inf, (self.number_agents, 3))])

    def _transition(self, info: BrainInfo) -> Transition:
        images = self._processed(info.visual_observations[0])
        self.game_over = all(info.local_done)
        if self.number_agents > 1:
            self.visual_obs, self.vector_obs = [images], info.vector_observations
            notes = {"text_observation": info.text_observations, "brain_info": info}
            return self.visual_obs, info.rewards, info.local_done, notes
        self.visual_obs, self.vector_obs = images[0], info.vector_observations[0]
        observation = self.visual_obs if self.retro else (self.visual_obs, self.vector_obs)
        notes = {"text_observation": info.text_observations[0], "brain_info": info}
        return observation, info.rewards[0], info.local_done[0], notes

    def _processed(self, images: np.ndarray) -> np.ndarray:
        if not self.retro:
            return images.mean(-1, keepdims=True) if self.greyscale else images
        nearest = (2 * np.arange(_RETRO_SIDE) + 1) * self.resolution // (2 * _RETRO_SIDE)
        return (_bytes(images).sum(-1) // 3).astype(np.uint8).take(nearest, 1).take(nearest, 2)


def _bytes(images: np.ndarray) -> np.ndarray:
    return (255 * images).astype(np.uint8)
