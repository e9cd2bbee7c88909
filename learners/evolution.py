"""Evolution: each environment is played by a member of a population, for a whole game."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import ActionHandler, Rollout
from jaxcade.handlers.algorithm import Algorithm, State
from jaxcade.handlers.exploration import EpsilonGreedy
from jaxcade.handlers.population import Population
from jaxcade.handlers.random_streams import new_seed
from jaxcade.handlers.replay.memory_limit import memory_limit
from jaxcade.learners.evolved import NetworkFunction, evolvedLearner
from jaxcade.learners.settings.evolution import EvolutionSettings
from jaxcade.learners.shell.learner import Learner
from jaxcade.networks.algorithms.descent import TrainState, when
from jaxcade.networks.algorithms.strategies import EvolutionStrategies, GeneticAlgorithm, Strategy
from jaxcade.networks.cnn import CNN
from jaxcade.networks.recurrent import ActorModel
from jaxcade.networks.schedules import Now
from jaxcade.networks.types import Array, Key, Saved, Tree

_COPIES_OF_A_GENERATION = 8
"""About how many are in memory at once: those being played, and the temporaries of drawing one."""


class EvolutionState(State):
    """Its network is the champion."""

    population: Tree = None
    points: Array = None
    """Of each environment's game so far."""
    is_sound: Array = True
    """Whether all rewards have been finite."""


@dataclass(frozen=True, kw_only=True)
class Evolution(Algorithm):
    def strategy(self, now: Now) -> Strategy:
        if now.strategy == "es":
            return EvolutionStrategies(now.population, now.sigma, now.learning_rate, now.by_rank)
        return GeneticAlgorithm(now.population, now.sigma, now.parents)

    def init(self, network: TrainState, frame: Observation, key: Key) -> EvolutionState:
        state = super().init(network, frame, key)
        population = Population.of(self.strategy(self.now(state)), ravel_pytree(network.params)[0])
        return EvolutionState(**vars(state), population=population, points=np.zeros(0, np.float32), is_sound=np.True_)

    def open_lanes(self, state: EvolutionState, starting: Array, key: Key) -> EvolutionState:
        """For another number of environments. The members of open generations are drawn again."""
        population = self._open(state.population, starting & ~state.calibration.is_on, key, self.now(state))
        return state.changed(population=population, points=np.zeros(len(starting), np.float32))

    def policy(self, state: EvolutionState) -> Tree:
        population = state.population
        return state.network.variables, population.members, population.tickets, state.calibration.is_on

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """At random in the warm-up."""
        variables, members, tickets, is_warming_up = policy
        unravel = ravel_pytree(variables["params"])[1]

        def outputs_of(weights: jax.Array, frame: Observation) -> Tree:
            stack = jax.tree.map(lambda part: part[None, None], frame)
            return jax.tree.leaves(self.descent.network.apply(variables | {"params": unravel(weights)}, stack))[0][0]

        outputs = jax.vmap(outputs_of)(members.reshape(-1, members.shape[-1])[tickets], observation)
        if self.descent.network.controls:
            policy = self.descent.network.distribution
            return jnp.where(is_warming_up, policy.sample(outputs, key), policy.mode(outputs)), memory, None
        return (
            EpsilonGreedy(lambda _: jnp.where(is_warming_up, 1, self.settings.epsilon))(outputs, 0, key),
            memory,
            None,
        )

    def learn(self, state: EvolutionState, rollout: Rollout, key: Key) -> EvolutionState:
        """Takes one step. A member whose game was abandoned plays again."""
        state, ended = self.watch(state, rollout), (rollout.terminated | rollout.truncated)[0]
        points = (state.points * ~rollout.first[0] + rollout.reward[0] * rollout.valid[0]).astype(np.float32)
        endings = ended, points, ~state.calibration.is_on, key, self.now(state)
        before = state.population, state.network.params
        population, params = when(ended.any(), lambda before: self._next_games(*before, *endings), before)
        network = state.network if params is before[1] else state.network._replace(params=params)
        is_sound = state.is_sound & (abs(points.sum()) < np.inf)
        return state.changed(network=network, population=population, points=points * ~ended, is_sound=is_sound)

    @functools.partial(jax.jit, static_argnames="self", inline=True)
    def _next_games(
        self, population: Population, params: Tree, ended: Array, points: Array, deals: Array, key: Key, now: Now
    ) -> tuple[Population, Tree]:
        strategy = self.strategy(now)
        population = population.report(ended, points).judge(strategy).deal(strategy, ended & deals, key)
        return population, ravel_pytree(params)[1](strategy.champion(population.strategy))

    @functools.partial(jax.jit, static_argnames="self")
    def _open(self, population: Population, starting: Array, key: Key, now: Now) -> Population:
        return population.opened(self.strategy(now), len(starting)).deal(self.strategy(now), starting, key)


class Generations(NamedTuple):
    """Where the evolution stands."""

    strategy: Strategy
    state: Tree
    champion: Array
    judged: int
    last_scores: list[float]


class EvolutionLearner(Learner, evolvedLearner):
    """A member's fitness is the sum of its game's rewards: the score, unless there is a step penalty or a scale.

    `output_fn` and `cnn` are the champion, which is what `save` writes.
    """

    settings_class: Any = EvolutionSettings
    network_class: Any = CNN
    algorithm_class: type[Algorithm] = Evolution
    learns, trains_values = True, False
    _skipped_by_callbacks = ()
    _opening_points = 0.0
    """Those of a game's first callback, which ends no step."""

    def _network_class_for(self, environment: EnvSpec) -> Any:
        return ActorModel if environment.controls else self.network_class

    def _own(self, cnn: CNN, settings: EvolutionSettings) -> None:
        evolvedLearner.__init__(self, NetworkFunction(cnn))
        super()._own(cnn, settings)
        self.action_handler = ActionHandler.constant(settings.epsilon, new_seed(self._rng))
        self._check_fits("population", settings.population)

    def _change(self, settings: EvolutionSettings, changes: dict[str, Any]) -> None:
        if "epsilon" in changes:
            self.action_handler.curr_rand_val = settings.epsilon

    def _set_by_hand(self) -> dict[str, Any]:
        return {"epsilon": self.action_handler.curr_rand_val}

    @property
    def generations(self) -> Generations:
        population, strategy = self._state.population, self.algorithm.strategy(self.algorithm.now(self._state))
        scores = population.last_scores.tolist() if population.judged else []
        return Generations(
            strategy, population.strategy, strategy.champion(population.strategy), int(population.judged), scores
        )

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        memory = super().prepare(spec, num_envs)
        self._open_lanes(np.ones(num_envs, bool))
        return memory

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        self._open_lanes(first)
        return super().act(memory, observation, first)

    def learn(self, rollout: Rollout) -> None:
        self._open_lanes(rollout.first[0])
        for step in [rollout] if len(rollout.action) == 1 else rollout.steps():
            super().learn(step)

    def _accept(self, state: EvolutionState) -> None:
        if not state.is_sound:
            raise FloatingPointError("the environment gave a reward that is NaN or infinite; the weights are kept.")
        self.cnn.train_state = state.network  # finite scores make finite weights, and a check would wait for them

    def frames_processed(self, frames: Any, action_performed: Any, reward: float) -> None:
        evolvedLearner.frames_processed(self, frames, action_performed, reward)
        points, self._opening_points = reward + self._opening_points, 0.0 if self._is_in_a_game else reward
        super().frames_processed(frames, action_performed, points)

    def metrics(self) -> dict[str, float | None]:
        """An update is a generation. `top_score` is the best fitness in the last one."""
        judged, scores = int(self._state.population.judged), self._state.population.last_scores.tolist()
        return {"updates": judged, "top_score": max(scores) if judged else None}

    def get_state(self) -> Saved:
        return super().get_state() | evolvedLearner.get_state(self) | {"opening_points": self._opening_points}

    def set_state(self, state: Saved) -> None:
        evolvedLearner.set_state(self, state)
        super().set_state(state)
        self._opening_points = state.get("opening_points", 0.0)

    def _blank_memory(self, num_envs: int) -> Tree:
        return ()

    def _open_lanes(self, starting: np.ndarray) -> None:
        if len(starting) != len(self._state.points):
            self._check_fits("num_envs", len(starting))
            self.state = self.algorithm.open_lanes(self.state, starting, self.cnn.next_key())

    def _check_fits(self, setting: str, members: int) -> None:
        needed = members * sum(x.nbytes for x in jax.tree.leaves(self.cnn.train_state.params)) * _COPIES_OF_A_GENERATION
        if needed > (limit := memory_limit()):
            raise ValueError(
                f"a {setting} of {members:,} needs about {needed / 1e9:,.1f} GB, and this machine has "
                f"{limit / 1e9:.1f} GB of memory. Lower {setting} or hidden_units."
            )
