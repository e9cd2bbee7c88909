"""The real player, through mlagents-envs."""

import logging
import math
import os
import shutil
import sys
import uuid
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxcade.envs.animalai.actions import BRANCHES
from jaxcade.envs.animalai.clock import ran_out_of_time
from jaxcade.envs.animalai.messages import prepare_mlagents
from jaxcade.envs.animalai.player import ArenaPlayer, Outcome, UnityGymException
from jaxcade.envs.animalai.process import PlayerProcess, find_executable
from jaxcade.envs.animalai.spelling import for_player
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.arena.world import TICKS_PER_STEP
from jaxcade.envs.spec import ArenaProtocol

_ARENA_CHANNEL = uuid.UUID("9c36c837-cad5-498a-b675-bc19c9370072")
_VECTOR_WIDTH = 7
"""The player's vector observation has this many numbers, for health, velocity and position."""
_MAX_REPLIES_WITHOUT_DECISION = 1000


@dataclass(frozen=True)
class Launch:
    """These settings say how a player is started.

    Port 0 is any free one; `timeout` is the longest silence, in seconds.
    """

    port: int = 0
    virtual_display: bool = False
    keyboard: bool = False
    time_scale: float = 1.0
    timeout: float = 60.0

    def __post_init__(self) -> None:
        for name in "time_scale", "timeout":
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be a number above 0, not {getattr(self, name)}")


class UnityPlayer(ArenaPlayer):
    """This player runs the Unity executable, and takes its senses from the protocol.

    It always keeps the current time rule, and advances one step at a time.
    """

    def __init__(self, path: str | os.PathLike, protocol: ArenaProtocol, seed: int, launch: Launch) -> None:
        executable = find_executable(path)
        if protocol.rays and protocol.ray_degrees % 1:
            raise ValueError(f"the Unity player takes only whole ray_degrees, not {protocol.ray_degrees}")
        prepare_mlagents()
        from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
        from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel

        from jaxcade.envs.animalai.link import Client, Link

        self._protocol, self._time_scale = protocol, launch.time_scale
        self._arenas, self._engine = RawBytesChannel(_ARENA_CHANNEL), EngineConfigurationChannel()
        self._watching: bool | None = None
        cleanup = ExitStack()
        self._finish = weakref.finalize(self, cleanup.close)
        with self._talking():
            link = Link(launch.port, launch.timeout)
            cleanup.callback(link.close)
            virtual_display = launch.virtual_display or (bool(protocol.resolution) and _only_xvfb_can_draw())
            link.process = PlayerProcess(executable, _arguments(protocol, link.port, launch.keyboard), virtual_display)
            cleanup.callback(link.process.stop)
            cleanup.callback(link.close)  # this one runs first, and tells the player to quit
            self._client = Client(link, seed % 2**31, [self._arenas, self._engine])
        self.watch(False)

    def watch(self, watching: bool) -> None:
        if watching != self._watching:
            width, height, time_scale = (1080, 720, 1.0) if watching else (32, 32, self._time_scale)
            self._engine.set_configuration_parameters(width, height, 1, time_scale, 60, 0)
        self._watching = watching

    def seed(self, seed: int) -> None:
        logging.getLogger(__name__).warning("the Unity player takes its seed when it starts, and keeps that one")

    def reset(self, plan: ArenaPlan) -> Outcome:
        # One arena at a time: the player moves on when an episode ends, and again on a reset.
        self._plan, text = plan, for_player(plan).to_yaml()
        with self._talking():
            self._arenas.send_raw_data(bytearray(text.encode()))
            self._client.reset()
            decision, _ = self._await_decision()  # an ending here is that of an episode which we have left
            self._check_behaviour()
            return Outcome(self._observation(decision))

    def step(self, action: int) -> Outcome:
        from mlagents_envs.base_env import ActionTuple

        with self._talking():
            pair = np.array([np.unravel_index(action, BRANCHES)], np.int32)
            self._client.set_actions(self._behaviour, ActionTuple(discrete=pair))
            self._client.step()
            decision, ending = self._await_decision()
            if ending is None:
                return Outcome(self._observation(decision), float(decision.reward[0]))
            reward, health = float(ending.reward[0]), ending.obs[-1][0, 0]
            timed_out = bool(ending.interrupted[0]) or ran_out_of_time(self._plan, health, reward)
            return Outcome(self._observation(ending), reward, not timed_out, timed_out)

    def close(self) -> None:
        self._finish()

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """Closes the player on any failure within the block, as an exchange that breaks off cannot be resumed."""
        from mlagents_envs.exception import UnityException

        if not self._finish.alive:
            raise UnityGymException("the player has been closed; build a new environment")
        try:
            yield
        except BaseException as error:
            self.close()
            if isinstance(error, UnityException):
                raise UnityGymException(f"mlagents-envs cannot work with this player: {error}") from error
            raise

    def _await_decision(self) -> tuple[Any, Any]:
        """Waits until the agent asks for an action, and returns that decision and the first ending before it, if any.

        A reply from the player may hold an ending, a decision, both or neither.
        """
        ending = None
        for _ in range(_MAX_REPLIES_WITHOUT_DECISION):
            if self._client.behavior_specs:
                decisions, endings = self._client.get_steps(self._behaviour)
                if len(decisions) > 1:
                    raise UnityGymException(f"the player now has {len(decisions)} agents in its arena, and must have 1")
                if len(endings) and ending is None:
                    ending = endings
                if len(decisions):
                    return decisions, ending
            self._client.step()
        raise UnityGymException(f"the player's agent asked for no action in {_MAX_REPLIES_WITHOUT_DECISION:,} replies")

    @property
    def _behaviour(self) -> str:
        if len(names := list(self._client.behavior_specs)) != 1:
            raise UnityGymException(f"the player has {len(names)} brains, and must have 1")
        return names[0]

    def _check_behaviour(self) -> None:
        spec, side = self._client.behavior_specs[self._behaviour], self._protocol.resolution
        shapes = [each.shape for each in spec.observation_specs]
        if side and shapes[:1] != [(side, side, 3)]:
            raise UnityGymException(f"the player has no {side}x{side} colour camera; its observations are {shapes}")
        if shapes[-1:] != [(_VECTOR_WIDTH,)]:
            raise UnityGymException(f"the player must give one unstacked vector of {_VECTOR_WIDTH}, and gives {shapes}")
        if self._protocol.rays and len(shapes) < 2 + bool(side):
            raise UnityGymException(f"the player has no rays; its observations are {shapes}")
        if spec.action_spec.discrete_branches != BRANCHES:
            raise UnityGymException(f"the player's actions must have the branches {BRANCHES}: {spec.action_spec}")

    def _observation(self, steps: Any) -> dict[str, np.ndarray]:
        parts = [batch[0] for batch in steps.obs]
        observation = {"velocity": parts[-1][1:4]}
        if self._protocol.resolution:
            observation["camera"] = np.rint(255 * parts[0]).astype(np.uint8)
        if self._protocol.rays:
            observation["rays"] = parts[-2].reshape(-1)
        return observation


def _arguments(protocol: ArenaProtocol, port: int, keyboard: bool) -> list[str]:
    line = f"--mlagents-port {port} --playerMode {keyboard:d} --decisionPeriod {TICKS_PER_STEP}"
    line += f" --useCamera --resolution {protocol.resolution}" if protocol.resolution else " -nographics -batchmode"
    if protocol.rays:
        line += f" --useRayCasts --raysPerSide {protocol.rays} --rayMaxDegrees {protocol.ray_degrees:g}"
    return line.split()


def _only_xvfb_can_draw() -> bool:
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return not has_display and shutil.which("Xvfb") is not None
