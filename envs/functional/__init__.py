"""Environments as pure JAX functions, and their wrappers."""

from envs.functional.adapters import Envelope, Gymnax
from envs.functional.atari_rules import FrameSkip, NoopStarts, StickyActions
from envs.functional.base import Info, JaxEnv, Wrapper
from envs.functional.episodes import AutoReset, EpisodeStatistics, Truncation
from envs.functional.observations import FlattenObservation, NormalizeObservation
from envs.functional.registry import make
from envs.functional.to_gymnasium import GymnasiumEnv, GymnasiumVectorEnv
from envs.functional.vmap import Vmap, VmapParameters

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
    "StickyActions",
    "Truncation",
    "Vmap",
    "VmapParameters",
    "Wrapper",
    "make",
]
