"""`EvolutionLearner` for the compiled loop: its own strategy, with the generations on the device."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxcade.envs.spec import EnvSpec, Observation
from jaxcade.handlers import Rollout
from jaxcade.handlers.compiled.generations import DeviceGenerations, Verdicts
from jaxcade.handlers.random_streams import new_seed
from jaxcade.networks import policy
from jaxcade.networks.algorithms import draws
from jaxcade.networks.calibration import WarmUp

if TYPE_CHECKING:
    from jaxcade.learners.evolution import EvolutionLearner


class _State(NamedTuple):
    verdicts: Verdicts
    variables: Any
    needs_calibration: Any
    points: Any
    """The sum of the chunk's rewards, which shows whether any was not finite."""


class _Memory(NamedTuple):
    generations: DeviceGenerations
    scores: Any
    keys: Any
    warm_up: WarmUp


class EvolutionProgram:
    rollout_steps = 1

    def __init__(self, learner: "EvolutionLearner", spec: EnvSpec, num_envs: int) -> None:
        learner.prepare(spec, num_envs)
        self._learner, self._frame, self._num_envs = learner, spec.blank(), num_envs
        self._generations, self._strategy = learner.generations, learner.generations.strategy

    def blank_memory(self) -> _Memory:
        rng, count = self._learner._rng, self._num_envs
        generations = DeviceGenerations.opened(self._strategy, self._generations.state, count, new_seed(rng))
        return _Memory(generations, np.zeros(count, "f"), draws.new_keys(rng, count), WarmUp.blank(self._frame, True))

    def lend(self) -> _State:
        verdicts = Verdicts(self._generations.state, np.int32(0), np.zeros(self._strategy.population, "f"))
        return _State(verdicts, self._learner._variables, np.bool_(self._learner.cnn.needs_calibration), np.float32(0))

    def take_back(self, state: _State, steps: int) -> None:
        learner, generations = self._learner, self._generations
        learner._check_points(state.points)
        learner._variables, learner.cnn.needs_calibration = state.variables, bool(state.needs_calibration)
        if judged := int(state.verdicts.judged):
            generations.state, generations.last_scores = state.verdicts.strategy, state.verdicts.last_scores.tolist()
            generations.judged += judged
        learner._crown()

    def act(self, state: _State, memory: _Memory, observation: Observation, first: Any) -> tuple[Any, _Memory, None]:
        """At random in the warm-up."""
        weights = memory.generations.weights()
        values = policy.population_values(self._learner.cnn.module, state.variables, weights, observation)
        epsilon = jnp.where(state.needs_calibration, 1.0, self._learner.settings.epsilon)
        actions, keys = draws.epsilon_greedy(memory.keys, values, epsilon)
        return actions, memory._replace(keys=keys), None

    def learn(self, state: _State, memory: _Memory, rollout: Rollout, notes: None) -> tuple[_State, _Memory]:
        warm_up, variables = memory.warm_up._replace(is_on=memory.warm_up.is_on & state.needs_calibration).watch(
            state.variables, rollout.observation, self._learner.settings.warmup_steps
        )
        ended, scores = (rollout.terminated | rollout.truncated)[0], memory.scores + rollout.reward[0]
        generations, verdicts = memory.generations.report(ended, scores).judge(self._strategy, state.verdicts)
        memory = _Memory(generations.deal(ended & ~warm_up.is_on), scores * ~ended, memory.keys, warm_up)
        return _State(verdicts, variables, warm_up.is_on, state.points + rollout.reward.sum()), memory
