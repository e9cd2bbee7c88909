"""The 2019 client, which answers with brain infos."""

import copy
import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxcade.envs.animalai.actions import BRANCHES
from jaxcade.envs.animalai.jax_player import JaxPlayer
from jaxcade.envs.animalai.player import ArenaPlayer, Outcome, UnityGymException
from jaxcade.envs.animalai.unity_player import Launch, UnityPlayer
from jaxcade.envs.arena.config import ArenaConfig
from jaxcade.envs.arena.plan import ArenaPlan
from jaxcade.envs.base import Closing, copy_seeds
from jaxcade.envs.spec import CAMERA_SIDES, ArenaProtocol, whole_number

BRAIN = "Learner"
BASE_PORT = 5005
MAX_ARENAS = 256


@dataclass
class BrainInfo:
    """A brain info reports a step of all agents, with one entry for each agent in each field."""

    visual_observations: list[np.ndarray]
    """This list holds the one camera's images, as (n, H, W, 3) floats from 0 to 1."""
    vector_observations: np.ndarray
    text_observations: list[str]
    rewards: list[float]
    local_done: list[bool]
    max_reached: list[bool]
    """These flags say whether each agent's time ran out."""
    agents: list[int]

    @classmethod
    def of(cls, outcomes: list[Outcome]) -> Self:
        return cls(
            [np.stack([each.observation["camera"] for each in outcomes]) / np.float32(255)],
            np.stack([each.observation["velocity"] for each in outcomes]),
            [""] * len(outcomes),
            [each.reward for each in outcomes],
            [each.ended for each in outcomes],
            [each.truncated for each in outcomes],
            list(range(len(outcomes))),
        )


class UnityEnvironment(Closing):
    """This environment has `n_arenas` arenas with an agent in each. An agent that is done restarts on its next step.

    Args:
        file_name: The Unity player, or None for the JAX arena.
        worker_id: The first arena's player uses port 5005 + `worker_id`, and the others any free ports.
        docker_training: Start the player under Xvfb.
        play: Let the keyboard steer.
        inference: Run at a person's pace in a large window.
        time_scale: The speed of the player's clock in training.
        timeout: The longest that a player may be silent, in seconds.
    """

    def __init__(
        self,
        file_name: str | os.PathLike | None = None,
        worker_id: int = 0,
        seed: int = 0,
        docker_training: bool = False,
        n_arenas: int = 1,
        play: bool = False,
        inference: bool = False,
        resolution: int | None = None,
        arenas_configurations: ArenaConfig | None = None,
        *,
        time_scale: float = Launch.time_scale,
        timeout: float = Launch.timeout,
    ) -> None:
        resolution = ArenaProtocol.resolution if resolution is None else resolution
        self.resolution = whole_number("resolution", resolution, *CAMERA_SIDES)
        worker_id = whole_number("worker_id", worker_id, 0, 65_535 - BASE_PORT)
        n_arenas = whole_number("n_arenas", n_arenas, 1, MAX_ARENAS)
        if play and file_name is None:
            raise ValueError("play needs the Unity player's window; give its path")
        self._config = _checked(arenas_configurations) or ArenaConfig()
        self._watching = inference or play
        self._outcomes: list[Outcome] = []
        self._players: list[ArenaPlayer] = []
        protocol = ArenaProtocol(resolution=self.resolution)
        with ExitStack() as started:
            for index, own_seed in enumerate(_seeds(seed, n_arenas)):
                launch = Launch(0 if index else BASE_PORT + worker_id, docker_training, play, time_scale, timeout)
                self._players.append(_start(file_name, protocol, own_seed, launch))
                started.callback(self._players[-1].close)
            self._started = started.pop_all()

    def reset(self, arenas_configurations: ArenaConfig | None = None, train_mode: bool = True) -> dict[str, BrainInfo]:
        """Starts an episode in every arena, with the last configuration if it is given none.

        Arenas that the configuration does not list take its arenas in turn.
        """
        self._check_open()
        config = _checked(arenas_configurations) or self._config
        listed = list(config.arenas.values()) or [ArenaPlan()]
        plans = [config.arenas.get(index, listed[index % len(listed)]) for index in range(len(self._players))]
        self._plans, self._outcomes = copy.deepcopy(plans), []
        for player in self._players:
            player.watch(self._watching or not train_mode)
        self._outcomes = [player.reset(plan) for player, plan in zip(self._players, self._plans, strict=True)]
        self._config = config
        return {BRAIN: BrainInfo.of(self._outcomes)}

    def step(self, vector_action: Any) -> dict[str, BrainInfo]:
        """Steps every agent by its (move, turn), given as a list, an array or {"Learner": array}."""
        self._check_open()
        if not self._outcomes:
            raise UnityGymException("call reset() before the first step()")
        actions = _indices(vector_action, len(self._players))
        for index, player in enumerate(self._players):
            if self._outcomes[index].ended:
                player.reset(self._plans[index])
            self._outcomes[index] = player.step(actions[index])
        return {BRAIN: BrainInfo.of(self._outcomes)}

    def seed(self, seed: int) -> None:
        for player, own_seed in zip(self._players, _seeds(seed, len(self._players)), strict=True):
            player.seed(own_seed)

    def close(self) -> None:
        self._players = []
        self._started.close()

    def _check_open(self) -> None:
        if not self._players:
            raise UnityGymException("the environment has been closed; build a new one")


def _start(path: str | os.PathLike | None, protocol: ArenaProtocol, seed: int, launch: Launch) -> ArenaPlayer:
    return JaxPlayer(protocol, seed) if path is None else UnityPlayer(path, protocol, seed, launch)


def _seeds(seed: int, count: int) -> list[int]:
    """Returns a seed for each arena: the seed itself, and then ones that do not repeat the next worker's."""
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    return [seed, *copy_seeds(seed, count - 1).tolist()]


def _checked(config: Any) -> ArenaConfig | None:
    if config is not None and not isinstance(config, ArenaConfig):
        raise TypeError(f"arenas_configurations must be an ArenaConfig, as in ArenaConfig(path), not {config!r}")
    return config


def _indices(vector_action: Any, agents: int) -> list[int]:
    given = vector_action.get(BRAIN) if isinstance(vector_action, dict) else vector_action
    try:
        pairs = np.asarray(given, float).reshape(agents, len(BRANCHES))
        if np.isin(pairs, range(3)).all():
            return np.ravel_multi_index(tuple(pairs.astype(int).T), BRANCHES).tolist()
    except (TypeError, ValueError):
        pass
    raise UnityGymException(f"expected (move, turn), each 0, 1 or 2, for {agents} agent(s), not {vector_action!r}")
