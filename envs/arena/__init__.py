"""Animal-AI's arena in pure JAX, and its arena files."""

from jaxcade.envs.arena.config import ArenaConfig
from jaxcade.envs.arena.env import Arena
from jaxcade.envs.arena.plan import RGB, ArenaPlan, Item, Operation, Vector3

__all__ = ["RGB", "Arena", "ArenaConfig", "ArenaPlan", "Item", "Operation", "Vector3"]
