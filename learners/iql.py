"""`IQLLearner`: implicit Q-learning, which clones the better of the recorded actions."""

from jaxcade.handlers import Rollout
from jaxcade.learners.bases.mixins import LearnsFromRewards
from jaxcade.learners.bc import BCLearner
from jaxcade.learners.offline_settings import IQLSettings
from jaxcade.networks.algorithms.offline import ImplicitQModel
from jaxcade.networks.algorithms.q_learning import Batch


class IQLLearner(BCLearner, LearnsFromRewards):
    """`BCLearner` with a weight on each recorded action, which grows with that action's advantage."""

    settings_class = IQLSettings
    network_class = ImplicitQModel

    def as_learned(self, game: Rollout) -> Rollout:
        return self._as_learned(game)

    def sample(self) -> Batch:
        return self.exp_handler.sample(self.settings.batch_size, self.settings.n_step, self.settings.discount)
