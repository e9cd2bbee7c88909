"""Environments: N copies of a game, stepped together, behind one small interface."""

from jaxcade.aliases import alias
from jaxcade.controls import Controls
from jaxcade.envs.base import Environment, Step
from jaxcade.envs.registry import make
from jaxcade.envs.spec import ArenaProtocol, ArraySpec, AtariProtocol, EnvSpec

__all__ = ["ArenaProtocol", "ArraySpec", "AtariProtocol", "Controls", "EnvSpec", "Environment", "Step", "make"]

alias(__name__)
