"""Environments: N copies of a game, stepped together, behind one small interface."""

from envs.base import Environment, Step
from envs.registry import make
from envs.spec import ArenaProtocol, ArraySpec, AtariProtocol, EnvSpec

__all__ = ["ArenaProtocol", "ArraySpec", "AtariProtocol", "EnvSpec", "Environment", "Step", "make"]
