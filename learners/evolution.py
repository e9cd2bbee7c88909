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
from jaxcade.handlers.evolution.population import Population
from jaxcade.handlers.evolution.strategies import EvolutionStrategies, GeneticAlgorithm, Strategy
from jaxcade.handlers.exploration import EpsilonGreedy
from jaxcade.handlers.overrides import CALLBACKS, STEPS
from jaxcade.handlers.random_streams import new_seed
from jaxcade.learners.base import Learner
from jaxcade.learners.evolved import NetworkFunction, evolvedLearner
from jaxcade.learners.legacy.base import newest_frame
from jaxcade.learners.settings.evolution import EvolutionSettings
from jaxcade.memory_limit import memory_limit
from jaxcade.networks.cnn import CNN
from jaxcade.networks.model import Model
from jaxcade.networks.optimizer import TrainState, when
from jaxcade.networks.policy_models import ActorModel
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import UNSET, Array, Key, Saved, Tree

_COPIES_OF_A_GENERATION = 8
"""About this many copies of a generation are in memory at once: those being played, and a draw's temporaries."""


class EvolutionState(State):
    """This is the state of an evolution, whose `network` is the champion."""

    population: Tree = None
    points: Array = UNSET
    """These are the points of each environment's game so far."""
    is_sound: Array | np.bool_ = np.True_
    """This says whether all rewards have been finite."""


@dataclass(frozen=True, kw_only=True)
class Evolution(Algorithm):
    def strategy(self, now: ScheduledSettings) -> Strategy:
        if now.strategy == "es":
            return EvolutionStrategies(now.population, now.sigma, now.learning_rate, now.by_rank)
        return GeneticAlgorithm(now.population, now.sigma, now.parents)

    def init(self, network: TrainState, frame: Observation, key: Key) -> EvolutionState:
        state = super().init(network, frame, key)
        population = Population.of(self.strategy(self.now(state)), ravel_pytree(network.params)[0])
        return EvolutionState(**vars(state), population=population, points=np.zeros(0, np.float32), is_sound=np.True_)

    def open_lanes(self, state: EvolutionState, starting: Array, key: Key) -> EvolutionState:
        """Returns the state for another number of environments. The members of open generations are drawn again."""
        population = self._open(state.population, starting & ~state.calibration.is_on, key, self.now(state))
        return state.changed(population=population, points=np.zeros(len(starting), np.float32))

    def policy(self, state: EvolutionState) -> Tree:
        population = state.population
        return state.network.variables, population.members, population.tickets, state.calibration.is_on

    def act(self, policy: Tree, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """Returns the action of each environment's member, or random actions in the warm-up."""
        variables, members, tickets, is_warming_up = policy
        unravel = ravel_pytree(variables["params"])[1]

        def outputs_of(weights: jax.Array, frame: Observation) -> Tree:
            stack = jax.tree.map(lambda part: part[None, None], frame)
            return jax.tree.leaves(self.network.apply(variables | {"params": unravel(weights)}, stack))[0][0]

        outputs = jax.vmap(outputs_of)(members.reshape(-1, members.shape[-1])[tickets], observation)
        if self.network.controls:
            policy = self.network.distribution
            return jnp.where(is_warming_up, policy.sample(outputs, key), policy.mode(outputs)), memory, None
        return (
            EpsilonGreedy(lambda _: jnp.where(is_warming_up, 1, self.settings.epsilon))(outputs, 0, key),
            memory,
            None,
        )

    def learn(self, state: EvolutionState, rollout: Rollout, key: Key) -> EvolutionState:
        """Takes in one step, and deals new members where games ended. A member whose game was abandoned plays again."""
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
        self,
        population: Population,
        params: Tree,
        ended: Array,
        points: Array,
        deals: Array,
        key: Key,
        now: ScheduledSettings,
    ) -> tuple[Population, Tree]:
        strategy = self.strategy(now)
        population = population.report(ended, points).judge(strategy).deal(strategy, ended & deals, key)
        return population, ravel_pytree(params)[1](strategy.champion(population.strategy))

    @functools.partial(jax.jit, static_argnames="self")
    def _open(self, population: Population, starting: Array, key: Key, now: ScheduledSettings) -> Population:
        return population.opened(self.strategy(now), len(starting)).deal(self.strategy(now), starting, key)


class Generations(NamedTuple):
    """`Generations` says where the evolution stands."""

    strategy: Strategy
    state: Tree
    champion: Array
    judged: int
    last_scores: list[float]


class EvolutionLearner(Learner, evolvedLearner):
    """This learner evolves weights, by a fitness that is the sum of a member's rewards in one game.

    That is the score, unless there is a step penalty or a scale. `output_fn` and `cnn` are the champion, which is what
    `save` writes.
    """

    settings_class = EvolutionSettings
    algorithm_class = Evolution
    learns, trains_values = True, False
    host_hooks = (*STEPS, *CALLBACKS)
    _frame: Observation = None
    """This is the latest frame that the callbacks have given of a game."""

    def _model_class(self, environment: EnvSpec) -> type[Model]:
        return ActorModel if environment.controls else CNN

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
        population, strategy = self.state.population, self.algorithm.strategy(self.algorithm.now(self.state))
        scores = population.last_scores.tolist() if population.judged else []
        return Generations(
            strategy, population.strategy, strategy.champion(population.strategy), int(population.judged), scores
        )

    def prepare(self, spec: EnvSpec, num_envs: int) -> Tree:
        super().prepare(spec, num_envs)
        self.set_legal_actions(spec.actions)
        self._open_lanes(np.ones(num_envs, bool))
        return ()

    def act(self, memory: Tree, observation: Observation, first: np.ndarray) -> tuple[np.ndarray, Tree]:
        self._open_lanes(first)
        return super().act(memory, observation, first)

    def learn(self, rollout: Rollout) -> None:
        self._open_lanes(rollout.first[0])
        for step in [rollout] if len(rollout.action) == 1 else rollout.steps():
            self.accept(self._on_host().learn(self.state, self.shaped(step), self.cnn.next_key()))

    def accept(self, state: Any) -> None:
        """Takes the new state, or raises if a reward was not finite.

        Finite scores make finite weights, so it need not wait for the weights.
        """
        if not state.is_sound:
            raise FloatingPointError("the environment gave a reward that is NaN or infinite; the weights are kept.")
        self.state = state

    # The legacy callbacks, under which each game is a member's

    def frames_processed(self, frames: Observation, action_performed: int, reward: float) -> None:
        self._frame, is_first = newest_frame(frames), self._frame is None
        self.learn(Rollout.of_one(self._frame, 0, float(reward), self._frame, first=is_first))
        evolvedLearner.frames_processed(self, frames, action_performed, reward)

    def get_game_action(self, game_input: Observation = None) -> np.integer:
        if self._frame is None:
            return evolvedLearner.get_game_action(self)
        indices, _ = self.act((), jax.tree.map(lambda part: part[None], self._frame), np.ones(1, bool))
        return self.action_handler.actions[indices[0]]

    def game_over(self) -> None:
        if self._frame is not None:
            self.learn(Rollout.of_one(self._frame, 0, 0.0, self._frame, terminated=True))
        self.episode_started()

    episode_cut = game_over

    def episode_started(self) -> None:
        self.last_img = self._frame = None

    def metrics(self) -> dict[str, float | None]:
        """Returns metrics for a log. An update is a generation, and `top_score` is the best fitness in the last one."""
        judged, scores = int(self.state.population.judged), self.state.population.last_scores.tolist()
        return {"updates": judged, "top_score": max(scores) if judged else None}

    def get_state(self) -> Saved:
        return super().get_state() | evolvedLearner.get_state(self) | {"frame": self._frame}

    def set_state(self, state: Saved) -> None:
        evolvedLearner.set_state(self, state)
        super().set_state(state)
        self._frame = state["frame"]

    def _open_lanes(self, starting: Array) -> None:
        if len(starting) != len(self.state.points):
            self._check_fits("num_envs", len(starting))
            self.state = self.algorithm.open_lanes(self.state, starting, self.cnn.next_key())

    def _check_fits(self, setting: str, members: int) -> None:
        needed = members * sum(x.nbytes for x in jax.tree.leaves(self.cnn.train_state.params)) * _COPIES_OF_A_GENERATION
        if needed > (limit := memory_limit()):
            raise ValueError(
                f"a {setting} of {members:,} needs about {needed / 1e9:,.1f} GB, and this machine has "
                f"{limit / 1e9:.1f} GB of memory. Lower {setting} or hidden_units."
            )
