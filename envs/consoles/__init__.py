"""The Game Boy and the NES, as Gymnasium environments that a small description turns into a game."""

from jaxcade.envs.consoles.console import Console
from jaxcade.envs.consoles.rules import Memory, Reward

__all__ = ["Console", "Memory", "Reward"]
