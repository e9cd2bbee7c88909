"""`EvolutionLearner`: an `evolvedLearner` that evolves its own `output_fn`."""

from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, Rollout
from jaxcade.handlers.compiled.program import Program, check_compiles
from jaxcade.handlers.frame_sample import FrameSample
from jaxcade.handlers.generations import Generations, Ticket
from jaxcade.handlers.random_streams import new_seed, stream_state
from jaxcade.handlers.replay.memory_limit import memory_limit
from jaxcade.learners.bases.base import also_batched
from jaxcade.learners.bases.fitted import FittedLearner
from jaxcade.learners.evolution_settings import EvolutionSettings
from jaxcade.learners.evolved import NetworkFunction, evolvedLearner
from jaxcade.learners.programs.evolution import EvolutionProgram
from jaxcade.networks import policy
from jaxcade.networks.algorithms.strategies import EvolutionStrategies, GeneticAlgorithm
from jaxcade.networks.cnn import CNN
from jaxcade.networks.model import File
from jaxcade.networks.settings import CNNSettings

_CALIBRATION_FRAMES = 1_000
_COPIES_OF_A_GENERATION = 8
"""About how many are in memory at once: those being played, and the temporaries of drawing one."""


class EvolutionLearner(FittedLearner, evolvedLearner):
    """Each environment is played by a member of the population, for a whole game.

    Its fitness is the sum of that game's rewards, which is its score unless there is a step penalty or a reward scale.
    `output_fn` and `cnn` are the champion, which is what `save` writes.
    """

    settings_class: Any = EvolutionSettings
    learns = True
    overlaps = False  # a game's score must be in before its environment gets the next member

    def _fit_network(self, environment: EnvSpec, load: File | None, settings: EvolutionSettings) -> None:
        EvolutionSettings.check_kind(settings)
        self.cnn = _new_network(environment, load, settings, new_seed(self._rng))
        self.settings = settings.replace(network=self.cnn.settings.network, hidden_units=self.cnn.settings.hidden_units)

    def _set_up(self, environment: EnvSpec) -> None:
        evolvedLearner.__init__(self, NetworkFunction(self.cnn))
        settings = self.settings
        self.action_handler = ActionHandler.constant(settings.epsilon, new_seed(self._rng))
        self._variables = self.cnn.get_variables()
        weights, self._unravel = ravel_pytree(self._variables["params"])
        _check_fits("population", settings.population, weights.nbytes)
        self.generations = Generations(_strategy(settings), weights, self._rng)
        self._warm_up = FrameSample(environment.blank(), _CALIBRATION_FRAMES, self._rng)
        self._tickets: list[Ticket | None] = []
        self._lane_weights: jax.Array | None = None
        self._open_lanes(1)
        self.prepare(environment, 1)

    # Batches

    def prepare(self, spec: EnvSpec, num_envs: int) -> None:
        super().prepare(spec, num_envs)
        _check_fits("num_envs", num_envs, self.generations.champion.nbytes)

    def act(self, memory: None, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, None]:
        if len(first) != len(self._tickets):
            self._open_lanes(len(first))
        for lane in np.flatnonzero(first).tolist():
            self._start_game(lane)
        return self.action_handler.get_actions(self._lane_values(observation)), None

    def learn(self, rollout: Rollout) -> None:
        for t, valid in enumerate(rollout.valid):
            self._add_points(rollout.reward[t] * valid)
            for lane in np.flatnonzero(rollout.terminated[t] | rollout.truncated[t]).tolist():
                self._end_game(lane)

    def program(self, spec: EnvSpec, num_envs: int) -> Program:
        check_compiles(self, EvolutionLearner, spec, ("act", "learn"))
        return EvolutionProgram(self, spec, num_envs)

    def metrics(self) -> dict[str, float | None]:
        """An update is a generation. `top_score` is the best fitness in the last one."""
        return {"updates": self.generations.judged, "top_score": max(self.generations.last_scores, default=None)}

    # Callbacks, which play in one lane

    @also_batched
    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        if self.last_img is None:
            self._open_lanes(1)
            self._start_game(0)
        super().frames_processed(frames, action_performed, reward)
        self._add_points(np.array([reward]))

    @also_batched
    def game_over(self) -> None:
        if self.last_img is not None:
            self._end_game(0)
        super().game_over()

    def _values(self) -> np.ndarray:
        return self._lane_values(jax.tree.map(lambda part: part[None] * 255, self.last_img))[0]

    # Games

    def _open_lanes(self, count: int) -> None:
        for ticket in filter(None, self._tickets):
            self.generations.hand_back(ticket)
        self._tickets, self._scores, self.last_img = [None] * count, np.zeros(count), None

    def _start_game(self, lane: int) -> None:
        """A member whose game was abandoned plays again."""
        self._scores[lane] = 0
        if self.cnn.needs_calibration and self._warm_up.offered >= self.settings.warmup_steps:
            self.cnn.calibrate(self._warm_up.frames())
            self._variables = self.cnn.get_variables()
        if not self.cnn.needs_calibration and self._tickets[lane] is None:
            self._tickets[lane], self._lane_weights = self.generations.deal(), None

    def _add_points(self, rewards: np.ndarray) -> None:
        self._check_points(rewards)
        self._scores += rewards

    def _check_points(self, rewards: Any) -> None:
        if not np.isfinite(rewards).all():
            raise FloatingPointError("the environment gave a reward that is NaN or infinite; the weights are kept.")

    def _end_game(self, lane: int) -> None:
        ticket, self._tickets[lane] = self._tickets[lane], None
        if ticket and self.generations.report(ticket, self._scores[lane]):
            self._crown()

    def _crown(self) -> None:
        self.cnn.restart_from(self._variables | {"params": self._unravel(self.generations.champion)})

    def _lane_values(self, observation: Observation) -> np.ndarray:
        """Random in a lane whose game began in the warm-up."""
        values = self._rng.random_sample((len(self._tickets), self.cnn.outputNum))
        if self.cnn.needs_calibration:
            self._warm_up.offer(observation)
        if not any(self._tickets):
            return values
        if self._lane_weights is None:
            stand_in = next(filter(None, self._tickets))
            rows = [self.generations.weights(ticket or stand_in) for ticket in self._tickets]
            self._lane_weights = jax.device_put(np.stack(rows))
        own = policy.population_values(self.cnn.module, self._variables, self._lane_weights, observation)
        return np.where([[ticket is not None] for ticket in self._tickets], own, values)

    # State

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            **{name: getattr(self, name).get_state() for name in _PARTS},
            "rng": stream_state(self._rng),
            "tickets": [ticket and tuple(ticket) for ticket in self._tickets],
            "scores": self._scores.copy(),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        for name in _PARTS:
            getattr(self, name).set_state(state[name])
        self._rng.set_state(state["rng"])
        self._tickets = [ticket and Ticket(*ticket) for ticket in state["tickets"]]
        self._scores, self._lane_weights, self._variables = state["scores"].copy(), None, self.cnn.get_variables()


_PARTS = ("cnn", "generations", "_warm_up")


def _new_network(spec: EnvSpec, load: File | None, settings: EvolutionSettings, seed: int) -> CNN:
    wanted = CNNSettings(
        network=settings.network,
        hidden_units=settings.hidden_units,
        layer_norm=True,
        input_scaling="centred",
        initializer="lecun",
    )
    if load is not None:
        return CNN.from_file(load, settings=wanted)
    return CNN(spec.map_parts(lambda part: (None, 1, *part.shape)), len(spec.actions), settings=wanted, seed=seed)


def _strategy(settings: EvolutionSettings) -> EvolutionStrategies | GeneticAlgorithm:
    if settings.strategy == "es":
        return EvolutionStrategies(settings.population, settings.sigma, settings.learning_rate)
    return GeneticAlgorithm(settings.population, settings.sigma, settings.parents)


def _check_fits(setting: str, members: int, member_bytes: int) -> None:
    if (needed := members * member_bytes * _COPIES_OF_A_GENERATION) > (limit := memory_limit()):
        raise ValueError(
            f"a {setting} of {members:,} needs about {needed / 1e9:,.1f} GB, and this machine has "
            f"{limit / 1e9:.1f} GB of memory. Lower {setting} or hidden_units."
        )
