"""The Unity player as a Gymnasium environment, and `animalai:PATH`."""

import itertools
import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from jaxcade.envs.animalai.actions import HALF_TURN_STEPS, NUM_ACTIONS, TURN_RIGHT
from jaxcade.envs.animalai.clock import at_2019_pace
from jaxcade.envs.animalai.gym_2019 import Transition
from jaxcade.envs.animalai.process import find_executable
from jaxcade.envs.animalai.side_by_side import SideBySide
from jaxcade.envs.animalai.spelling import for_player
from jaxcade.envs.animalai.tricks import hold
from jaxcade.envs.animalai.unity_player import Launch, UnityPlayer
from jaxcade.envs.arena.plan import ArenaPlan, openings
from jaxcade.envs.arena.sources import plans_in
from jaxcade.envs.base import Environment, copy_seeds
from jaxcade.envs.spec import MAX_EPISODE_STEPS, ArenaProtocol, ArraySpec, EnvSpec


class GymnasiumEnv(gymnasium.Env):
    """This environment runs the Unity player with the observations and the nine actions of the JAX arena.

    A time-out is `truncated`, and any other ending is `terminated`.

    Args:
        arenas: A file, a folder, a curriculum's name, or plans. Each episode draws one.
        in_order: Play them one after another instead.
        player: The executable.
        seed: For the player, which takes it once. `reset(seed=...)` seeds only the draw of arenas.
        options: `time_scale`, `timeout` and `virtual_display`, as in `Launch`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50 / 3}  # noqa: RUF012

    def __init__(
        self,
        arenas: str | os.PathLike | Sequence[ArenaPlan],
        player: str | os.PathLike,
        protocol: ArenaProtocol = ArenaProtocol(),  # noqa: B008
        seed: int = 0,
        *,
        in_order: bool = False,
        **options: Any,
    ) -> None:
        self._plans = plans_in(arenas) if isinstance(arenas, str | os.PathLike) else openings(arenas)
        if not self._plans:
            raise ValueError("there is no arena to play")
        for plan in self._plans:
            for_player(plan)
        self._protocol, self._ended = protocol, True
        self._turns = itertools.cycle(range(len(self._plans))) if in_order else None
        self.render_mode = "rgb_array" if protocol.resolution else None
        self.np_random = np.random.default_rng(seed)
        self._player = UnityPlayer(player, protocol, seed, Launch(**options))
        self._seen = self._player.reset(self._plans[0]).observation  # only the player knows how wide its rays are
        self.observation_space = spaces.Dict({name: _space_of(part) for name, part in self._seen.items()})
        self.action_space = spaces.Discrete(NUM_ACTIONS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        index = next(self._turns) if self._turns else int(self.np_random.integers(len(self._plans)))
        plan = self._plans[index]
        is_2019 = self._protocol.time_rule == "2019"
        limits = [each.t for each in plan.chain]
        self._steps_left = sum(limits) if is_2019 and all(limits) else MAX_EPISODE_STEPS
        self._seen, self._ended = self._player.reset(at_2019_pace(plan) if is_2019 else plan).observation, False
        return self._seen, {"arena": index, "pass_mark": plan.pass_mark}

    def step(self, action: Any) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        if self._ended:
            raise gymnasium.error.ResetNeeded("call reset() to start an episode")
        if not self.action_space.contains(action):
            raise ValueError(f"an action is one index from 0 to {NUM_ACTIONS - 1}, not {action!r}")
        is_macro = self._protocol.half_turn and action == 0
        held = (TURN_RIGHT, HALF_TURN_STEPS) if is_macro else (int(action), self._protocol.action_repeat)
        self._seen, reward, self._ended, last = hold(self._one_step, *held)
        return self._seen, reward, last["terminated"], self._ended and not last["terminated"], {}

    def render(self) -> Any:
        if "camera" not in self._seen:
            raise ValueError("the player has no picture to show at resolution 0")
        return self._seen["camera"]

    def close(self) -> None:
        self._player.close()

    def _one_step(self, action: int) -> Transition:
        outcome = self._player.step(action)
        self._steps_left -= 1
        done = outcome.ended or not self._steps_left
        return outcome.observation, outcome.reward, done, {"terminated": outcome.terminated}


def for_loops(
    path: str, player: str | None, num_envs: int, seed: int, protocol: ArenaProtocol, in_order: bool
) -> Environment:
    """Builds the environment that training loops drive, with a Unity player for each copy."""
    if player is None:
        raise ValueError(f"animalai:{path} needs the Unity player: add --player EXE, or use arena:{path} without one")
    plans, executable = plans_in(path), find_executable(player)
    with ExitStack() as started:
        seeds = copy_seeds(seed, num_envs).tolist()
        copies = [
            started.enter_context(GymnasiumEnv(plans, executable, protocol, each, in_order=in_order)) for each in seeds
        ]
        started.pop_all()
    seen: Any = copies[0].observation_space
    parts = {name: ArraySpec.of(part) for name, part in seen.items()}
    return SideBySide(copies, EnvSpec(f"animalai:{path}", parts, tuple(range(NUM_ACTIONS)), arena=protocol), seed)


def _space_of(part: np.ndarray) -> spaces.Box:
    if part.dtype == np.uint8:
        return spaces.Box(0, 255, part.shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, part.shape, np.float32)
