"""Environments: N copies of a game, stepped together, behind one small interface."""

from typing import TYPE_CHECKING

import lazy_loader

from jaxcade.controls import Controls
from jaxcade.envs.base import Environment, Step
from jaxcade.envs.registry import make
from jaxcade.envs.spec import ArenaProtocol, ArraySpec, AtariProtocol, EnvSpec
from jaxcade.imports import refuse_short_name

if TYPE_CHECKING:
    from jaxcade.envs.atari.frames import AtariFrames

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
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"atari.frames": ["AtariFrames"]})

refuse_short_name(__name__)
