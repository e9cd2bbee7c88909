"""`PQNLearner`: Q-learning from many environments at once (Gallici and others, 2025)."""

from jaxcade.learners.bases.on_policy import OnPolicyLearner
from jaxcade.learners.on_policy_settings import PQNSettings
from jaxcade.networks.recurrent import PQNModel


class PQNLearner(OnPolicyLearner):
    """It needs neither replay nor a target network: layer normalisation and Q(lambda) returns keep it steady."""

    settings_class = PQNSettings
    network_class = PQNModel

    def metrics(self) -> dict[str, float | None]:
        return super().metrics() | {"epsilon": float(self.cnn.algorithm.epsilon(self._course.steps))}
