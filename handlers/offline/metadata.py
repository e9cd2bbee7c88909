"""A dataset's `metadata.json`: Minari's keys, and under `jaxcade` our version and the environment's description."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from jaxcade.envs.actions import actions_for
from jaxcade.envs.spec import ArraySpec, EnvSpec
from jaxcade.envs.text import decode
from jaxcade.networks.validation import too_new

FORMAT_VERSION = 2
MAX_BYTES = 64 * 2**20
"""Minari spells out the bounds of every pixel."""
_MINARI_VERSION = "0.5.3"


class Metadata(NamedTuple):
    spec: EnvSpec
    """Of a dataset from elsewhere, only the observation and the actions are known."""
    is_ours: bool = True
    box: spaces.Box | None = None
    """Another program's space of continuous actions, in whose units it has stored them."""

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
        try:
            data = json.loads(decode(path.read_bytes()))
            if data.get("data_format", "hdf5") != "hdf5":
                raise ValueError(f"only Minari's hdf5 format is read, not {data['data_format']!r}")
            if "jaxcade" not in data:
                spec, box = _from_spaces(*(json.loads(data[f"{name}_space"]) for name in _SPACES))
                return cls(spec, False, box)
            if (version := data["jaxcade"]["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(too_new("it", version, FORMAT_VERSION))
            return cls(EnvSpec.from_json(data["jaxcade"]["environment"]))
        except (AttributeError, KeyError, RecursionError, TypeError) as error:
            raise ValueError(f"{path} does not describe a Minari dataset ({error!r})") from error
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}") from error

    def dump(self, episodes: int, steps: int, size: int) -> bytes:
        parts = self.spec.map_parts(_box)
        observation = {"type": "Dict", "subspaces": parts} if isinstance(self.spec.observation, dict) else parts
        action = {"type": "Discrete", "dtype": "int64", "start": 0, "n": len(self.spec.actions)}
        action = _box(ArraySpec.of(self.spec.blank_action())) if self.spec.controls else action
        data = {
            "dataset_id": "jaxcade-v0",
            "minari_version": _MINARI_VERSION,
            "data_format": "hdf5",
            "jpeg_encoding": False,
            "total_episodes": episodes,
            "total_steps": steps,
            "dataset_size": round(size / 1e6, 1),
            "jaxcade": {"format_version": FORMAT_VERSION, "environment": self.spec.to_json()},
            "action_space": json.dumps(action),
            "observation_space": json.dumps(observation),
        }
        return json.dumps(data, indent=1).encode()


_SPACES = "observation", "action"


def _box(part: ArraySpec) -> dict[str, Any]:
    kind = np.dtype(part.dtype).kind
    limits: Any = np.iinfo(part.dtype) if kind in "iu" else None
    bounds = (limits.min, limits.max) if limits else (-np.inf, np.inf) if kind == "f" else (0, 1)
    low, high = (np.full(part.shape, bound).tolist() for bound in bounds)
    return {"type": "Box", "dtype": part.dtype, "shape": part.shape, "low": low, "high": high}


def _from_spaces(observation: dict[str, Any], action: dict[str, Any]) -> tuple[EnvSpec, spaces.Box | None]:
    def part(space: dict[str, Any]) -> ArraySpec:
        if space["type"] != "Box":
            raise ValueError(f"observations must be a Box or a Dict of them, not a {space['type']}")
        return ArraySpec(tuple(map(int, space["shape"])), "uint8" if space["dtype"] == "uint8" else "float32")

    parts = observation.get("subspaces") if observation["type"] == "Dict" else None
    seen = {name: part(parts[name]) for name in sorted(parts)} if parts else part(observation)
    if action["type"] == "Box" and np.dtype(action["dtype"]).kind == "f":
        box = spaces.Box(np.array(action["low"], np.float32), np.array(action["high"], np.float32))
        return EnvSpec("", seen, (), controls=actions_for(box).controls), box
    if action["type"] != "Discrete" or action.get("start"):
        raise ValueError(f"actions must be a Box of floats, or Discrete from 0, and these are a {action['type']}")
    if not 0 < action["n"] <= 2**16:
        raise ValueError(f"there may be from 1 to {2**16:,} actions, not {action['n']}")
    return EnvSpec("", seen, tuple(range(action["n"]))), None
