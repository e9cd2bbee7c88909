"""Multi-agent PPO (Yu and others, 2022): IPPO whose critic sees the global state. `SeatActorCritic` shows it that."""

from typing import Any, Self

from jaxcade.envs import Environment
from jaxcade.envs.multi.rows import SeatedEnvironment
from jaxcade.learners.ippo import IPPOLearner


class MAPPOLearner(IPPOLearner):
    """Each policy still acts on its own observation alone."""

    @classmethod
    def for_env(cls, env: Environment, preset: str = "fast", **changes: Any) -> Self:
        """Also has `env` put the global state into its observations."""
        if isinstance(env, SeatedEnvironment):
            env.show_world(True)
        return super().for_env(env, preset, **changes)
