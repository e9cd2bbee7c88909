"""Environments as pure JAX functions, and their wrappers."""

from jaxcade.envs.functional.adapters import Envelope, Gymnax
from jaxcade.envs.functional.atari_rules import FrameSkip, NoopStarts, StickyActions
from jaxcade.envs.functional.base import Info, JaxEnv, Wrapper
from jaxcade.envs.functional.episodes import AutoReset, EpisodeStatistics, Truncation
from jaxcade.envs.functional.observations import FlattenObservation, NormalizeObservation
from jaxcade.envs.functional.registry import make
from jaxcade.envs.functional.starts import PooledInit, StateInjection, inject
from jaxcade.envs.functional.to_gymnasium import GymnasiumEnv, GymnasiumVectorEnv
from jaxcade.envs.functional.vmap import Vmap, VmapParameters

__all__ = [
    "AutoReset",
    "Envelope",
    "EpisodeStatistics",
    "FlattenObservation",
    "FrameSkip",
    "GymnasiumEnv",
    "GymnasiumVectorEnv",
    "Gymnax",
    "Info",
    "JaxEnv",
    "NoopStarts",
    "NormalizeObservation",
    "PooledInit",
    "StateInjection",
    "StickyActions",
    "Truncation",
    "Vmap",
    "VmapParameters",
    "Wrapper",
    "inject",
    "make",
]
