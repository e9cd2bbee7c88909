"""`PPOLearner`: proximal policy optimisation (Schulman and others, 2017)."""

from jaxcade.learners.bases.on_policy import OnPolicyLearner
from jaxcade.learners.on_policy_settings import PPOSettings
from jaxcade.networks.recurrent import PPOModel


class PPOLearner(OnPolicyLearner):
    """Samples its policy, and improves it in steps that stay near the policy that played."""

    settings_class = PPOSettings
    network_class = PPOModel
