"""PQN (Gallici and others, 2025): explore by epsilon in many environments, and regress on Q(lambda) returns.

It is PPO's algorithm, with this loss and this exploration.
"""

import jax
import optax

from jaxcade.envs.spec import EnvSpec
from jaxcade.handlers.exploration import Checked, EpsilonGreedy, Line, own_exploration
from jaxcade.learners.on_policy import LossBatch, OnPolicyLearner
from jaxcade.learners.ppo import PPO
from jaxcade.learners.settings.on_policy import PQNSettings
from jaxcade.networks.losses.equations import chosen, regret
from jaxcade.networks.model import Model
from jaxcade.networks.parts import resolve
from jaxcade.networks.policy_models import PQNModel
from jaxcade.networks.schedules import ScheduledSettings
from jaxcade.networks.types import Metrics, Part


def q_lambda_loss(
    q: jax.Array, values: jax.Array, rows: LossBatch, settings: ScheduledSettings
) -> tuple[jax.Array, Metrics]:
    """Returns half the mean squared error of the taken actions' values against their targets.

    A state's value is that of its best action, so the lambda returns are Q(lambda)'s.
    """
    targets = rows.returns - settings.action_gap * regret(rows.played_output, rows.action)
    return rows.weight @ optax.l2_loss(chosen(q, rows.action), targets), {}


class PQNLearner(OnPolicyLearner):
    """This learner needs no replay or target network: layer normalisation and Q(lambda) returns keep it steady."""

    settings_class = PQNSettings
    algorithm_class = PPO

    def _model_class(self, environment: EnvSpec) -> type[Model]:
        return PQNModel

    def parts(self) -> dict[str, Part]:
        settings = self.settings
        usual = Checked(EpsilonGreedy(Line(settings.epsilon_start, settings.epsilon_end, settings.epsilon_steps)))
        loss = resolve(settings.loss or q_lambda_loss, "loss", "__call__")
        return {"exploration": own_exploration(settings) or usual, "objective": loss}

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | self.algorithm.exploration.metrics(self.state.steps)
