"""Multi-agent PPO (Yu and others, 2022): IPPO whose critic sees the global state. `SeatActorCritic` shows it that."""

from jaxcade.learners.ippo import IPPOLearner


class MAPPOLearner(IPPOLearner):
    """This learner is IPPO whose critic sees the global state. Each policy still acts on its own observation alone."""

    sees_world = True
