"""A dataset's `metadata.json`: Minari's keys, and under `jaxcade` our version and the environment's description."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import WrapperSpec

from jaxcade.envs.interface import interface_for
from jaxcade.envs.observations.own_spaces import MOST_BOUNDS, OwnSpaces
from jaxcade.envs.observations.spaces import map_leaves, space_of
from jaxcade.envs.spec import EnvSpec
from jaxcade.envs.text import decode
from jaxcade.handlers.loops.offline.minari_spaces import (
    Description,
    describe,
    frame_space,
    learners_space,
    outline,
    widest_box,
)
from jaxcade.networks.validation import too_new

FORMAT_VERSION = 3
MAX_BYTES = 64 * 2**20
"""A metadata file may be this large, as Minari spells out the bounds of every pixel."""
DATA_FORMATS = "hdf5", "arrow", "parquet"
_MINARI_VERSION = "0.5.3"


class Metadata(NamedTuple):
    spec: EnvSpec | None
    """The spec describes the recorded environment, and is None for another program's dataset."""
    observation_space: Description
    action_space: Description
    own_observations: bool = True
    """This says whether the observations are the environment's own, as opposed to the frames that a network sees."""
    own_actions: bool = True
    """This says whether the actions are the environment's own, as opposed to a learner's indices or vectors."""
    data_format: str = "hdf5"

    @classmethod
    def for_games_of(cls, spec: EnvSpec) -> Self:
        """Describes a new dataset, which is in the environment's own terms wherever those can be had again."""
        frames = frame_space(spec)
        if not (spec.spaces and spec.layout):
            return cls(
                spec, describe(frames), describe(learners_space(spec)), own_observations=False, own_actions=False
            )
        own, reader = OwnSpaces.from_json(spec.spaces), interface_for(spec, 1).reader
        if any(part.size for part in reader.observer.parts.values()):  # type: ignore[attr-defined]
            return cls(spec, describe(frames), describe(own.action), own_observations=False)
        observation = map_leaves(lambda _, leaf: _with_true_bounds(leaf), own.observation)
        return cls(spec, describe(space_of(observation)), describe(own.action))

    @classmethod
    def read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path} is over the limit of {MAX_BYTES // 2**20} MiB")
        try:
            data = json.loads(decode(path.read_bytes()))
            if (data_format := data.get("data_format", "hdf5")) not in DATA_FORMATS:
                raise ValueError(f"its format is {data_format!r}, and not one of {', '.join(DATA_FORMATS)}")
            ours = data.get("jaxcade")
            if ours and (version := ours["format_version"]) not in range(1, FORMAT_VERSION + 1):
                raise ValueError(too_new("it", version, FORMAT_VERSION))
            observation, action = (json.loads(data[f"{name}_space"]) for name in ("observation", "action"))
            outline(observation), outline(action)  # which finds any damage
            if not ours:
                return cls(None, observation, action, data_format=data_format)
            ours = _upgraded(ours, version)
            forms = bool(ours["own_observations"]), bool(ours["own_actions"])
            return cls(EnvSpec.from_json(ours["environment"]), observation, action, *forms)
        except (AttributeError, KeyError, RecursionError, TypeError) as error:
            raise ValueError(f"{path} does not describe a Minari dataset ({error!r})") from error
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}") from error

    def dump(self, episodes: int, steps: int, size: int) -> bytes:
        assert self.spec
        forms = {"own_observations": self.own_observations, "own_actions": self.own_actions}
        data = {
            "dataset_id": "jaxcade-v0",
            "minari_version": _MINARI_VERSION,
            "data_format": self.data_format,
            "jpeg_encoding": False,
            "total_episodes": episodes,
            "total_steps": steps,
            "dataset_size": round(size / 1e6, 1),
            **(_env_spec(self.spec) if self.own_observations else {}),
            "jaxcade": {"format_version": FORMAT_VERSION, **forms, "environment": self.spec.to_json()},
            "action_space": json.dumps(self.action_space),
            "observation_space": json.dumps(self.observation_space),
        }
        return json.dumps(data, indent=1).encode()


def _upgraded(ours: Description, version: int) -> Description:
    """Returns our part of an older dataset's metadata in the present form."""
    if version < 2 and (arena := ours["environment"].get("arena")):
        ours = ours | {"environment": ours["environment"] | {"arena": {"physics": "simple"} | arena}}
    return ours | {"own_observations": False, "own_actions": False} if version < 3 else ours


def _with_true_bounds(space: Any) -> spaces.Space:
    """Returns the space, with the widest bounds if it is a large array, whose bounds an `EnvSpec` does not keep."""
    is_unknown = type(space) is spaces.Box and space.low.size > MOST_BOUNDS
    return widest_box(space.shape, space.dtype) if is_unknown else space


def _env_spec(spec: EnvSpec) -> dict[str, str]:
    """Returns the key by which Minari builds the environment again, if that is a registered one."""
    if not (spec.id.startswith("gym:") and (entry := gymnasium.registry.get(spec.id.rpartition(":")[2]))):
        return {}
    wrappers = [WrapperSpec(name.rpartition(":")[2], name, each) for name, each in spec.options.wrapper_keywords]
    own: Any = dict(entry.kwargs | spec.options.keywords)
    of_make = {name: own.pop(name) for name in ("max_episode_steps", "disable_env_checker") if name in own}
    changes: Any = {"additional_wrappers": (*entry.additional_wrappers, *wrappers), "kwargs": own, **of_make}
    with suppress(TypeError, ValueError):  # one that was registered by its class has no name to write
        return {"env_spec": dataclasses.replace(entry, **changes).to_json()}
    return {}
