"""Games of several agents. Each seat of each game is one row of the batch that loops see."""

from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.spec import Seats

__all__ = ["MultiAgentEnv", "Seats", "Turn"]
