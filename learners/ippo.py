"""Independent PPO (de Witt and others, 2020): each seat learns from its own decisions as if it played alone."""

from dataclasses import dataclass
from typing import Any, Self

from jaxcade.envs import Environment
from jaxcade.envs.multi.seated import SeatedEnvironment
from jaxcade.envs.spec import EnvSpec, Observation, Seats
from jaxcade.handlers import Rollout
from jaxcade.handlers.algorithm import Policy, State
from jaxcade.handlers.self_play.decisions import own_decisions
from jaxcade.learners.ppo import PPO, PPOLearner
from jaxcade.learners.settings.multi_agent import IPPOSettings
from jaxcade.networks.model import Model
from jaxcade.networks.policy_models import SeatModel
from jaxcade.networks.types import Array, Key, Part, Tree
from jaxcade.seats import WORLD, is_acting, is_first_turn
from jaxcade.trees import select_rows


@dataclass(frozen=True, kw_only=True)
class IPPO(PPO):
    seats: Seats

    def act(self, policy: Policy, memory: Tree, observation: Observation, first: Array, key: Key) -> tuple[Tree, ...]:
        """Acts for every seat, and leaves a seat's memory unchanged while it waits."""
        actions, after, extras = super().act(policy, memory, observation, is_first_turn(observation), key)
        return actions, select_rows(is_acting(observation), after, memory), extras

    def train_epochs(self, state: State, rollout: Rollout, key: Key) -> State:
        ticks_per_decision = self.seats.count if self.seats.takes_turns else 1
        return super().train_epochs(state, own_decisions(rollout, -(-len(rollout.first) // ticks_per_decision)), key)


class IPPOLearner(PPOLearner):
    """This learner plays every seat of a game of several agents."""

    settings_class = IPPOSettings
    algorithm_class = IPPO
    plays_seats = True
    has_values = tolerates_lag = sees_world = False

    @classmethod
    def for_env(cls, env: Environment, preset: str = "fast", **changes: Any) -> Self:
        """Returns a learner for `env`, and has `env` put the global state into its observations or leave it out."""
        if isinstance(env, SeatedEnvironment):
            env.show_world(cls.sees_world)
        learner = super().for_env(env, preset, **changes)
        if (WORLD in learner.cnn.inpShape) != cls.sees_world:
            raise ValueError("only mappo's critic sees the global state, so it shares no weights with other learners")
        return learner

    def _model_class(self, environment: EnvSpec) -> type[Model]:
        if not environment.seats:
            raise ValueError(
                f"{type(self).__name__} is for games of several agents, such as pgx:NAME, jaxmarl:NAME and "
                f"pettingzoo:MODULE, and {environment.id or 'this'} has one agent to train; use ppo"
            )
        self._seats = environment.seats
        return SeatModel

    def parts(self) -> dict[str, Part]:
        return super().parts() | {"seats": self._seats}
