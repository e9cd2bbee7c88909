"""Animal-AI's arena in pure JAX, and its arena files."""

from envs.arena.config import ArenaConfig
from envs.arena.env import Arena
from envs.arena.plan import RGB, ArenaPlan, Item, Vector3

__all__ = ["RGB", "Arena", "ArenaConfig", "ArenaPlan", "Item", "Vector3"]
