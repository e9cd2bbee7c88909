"""Environments: N copies of a game, stepped together, behind one small interface."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.aliases import alias
from jaxcade.controls import Controls
from jaxcade.envs.base import Environment, Step
from jaxcade.envs.registry import make
from jaxcade.envs.spec import ArenaProtocol, ArraySpec, AtariProtocol, EnvSpec

if TYPE_CHECKING:
    from jaxcade.envs.atari_frames import AtariFrames

__all__ = [
    "ArenaProtocol",
    "ArraySpec",
    "AtariFrames",
    "AtariProtocol",
    "Controls",
    "EnvSpec",
    "Environment",
    "Step",
    "make",
]

# Loaded on first use, so that `--help` need not wait for Gymnasium.
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"atari_frames": ["AtariFrames"]})

alias(__name__)
