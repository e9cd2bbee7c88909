"""What an environment looks like from outside. Weights files carry this, so that they can be replayed."""

import functools
import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from jaxcade.controls import Controls
from jaxcade.envs.options import Options
from jaxcade.masks import mask_of

Observation = Any
"""An observation is an array, or a dict of arrays (a camera and a velocity). Batches add leading axes to each."""

MAX_EPISODE_STEPS = 27_000
"""This many steps are half an hour of Atari, and also the cap for environments that bring no time limit."""
TIME_RULES = ("2019", "current")
"""These are Animal-AI's time rules: a step costs 1/t, or 0.6/t of a health that food restores."""
PHYSICS = ("current", "2019", "simple")
"""The arena's physics is that of either player, or that of the first release, in which nothing turns or tips."""
CAMERA_SIDES = (4, 512)
"""These are the smallest and the largest of Animal-AI's resolutions."""


def most_steps(time_limit: float | None) -> int:
    """Returns the step at which a game is cut. That is never before its own limit, which some suites pass by a step."""
    return int(time_limit) + 1 if time_limit and MAX_EPISODE_STEPS <= time_limit < math.inf else MAX_EPISODE_STEPS


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Checks that a value is a whole number in a range, and returns a plain `int`, as JSON cannot write NumPy's."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
    return int(value)


@dataclass(frozen=True)
class ArraySpec:
    """An array spec describes one part of an observation: a vector or a text, or a frame (H, W) or (H, W, C)."""

    shape: tuple[int, ...]
    dtype: str = "uint8"

    @classmethod
    def of(cls, part: Any, batch_axes: int = 0) -> Self:
        """Builds the spec of an array, or of anything else with a shape and a dtype."""
        return cls(part.shape[batch_axes:], part.dtype.name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {'x'.join(map(str, self.shape))}"


@dataclass(frozen=True)
class Seats:
    """This describes the seats of a game of several agents."""

    count: int
    takes_turns: bool = False
    """This flag says whether only one seat acts at a time."""
    is_cooperative: bool = False
    """A cooperative game is scored by the mean return of its agents, and not against opponents."""


@dataclass(frozen=True)
class AtariProtocol:
    """An Atari protocol holds the rules under which a score was earned."""

    sticky: float = 0.25
    frame_skip: int = 4
    screen: str = "pooled"
    """The screen says how the picture becomes a frame; see `envs.observations.screens`."""
    noop_max: int = 30
    max_frames: int = 108_000

    def __post_init__(self) -> None:
        if not 0 <= self.sticky < 1:
            raise ValueError(f"sticky is a probability from 0 to below 1, not {self.sticky}")
        if not 1 <= self.frame_skip <= 1000:
            raise ValueError(f"frame_skip must be from 1 to 1000, not {self.frame_skip}")

    def __str__(self) -> str:
        sticky = f"sticky actions {self.sticky:g}" if self.sticky else "no sticky actions"
        return (
            f"{sticky}, up to {self.noop_max} no-op starts, frame skip {self.frame_skip}, {self.max_frames:,}-frame cap"
        )


@dataclass(frozen=True)
class ArenaProtocol:
    """An arena protocol says what an Animal-AI agent senses, how long its actions last, and how time costs it."""

    resolution: int = 84
    """The resolution is the camera's side in pixels, or 0 for no camera."""
    rays: int = 0
    """There are this many rays on each side of the central one; 0 means none at all."""
    ray_degrees: float = 60.0
    """This is the angle in degrees from the central ray to the outermost."""
    time_rule: str = "2019"
    action_repeat: int = 1
    """Each decision lasts for this many of the arena's steps."""
    half_turn: bool = False
    """If this flag is set, action 0 turns the agent round, in place of doing nothing."""
    physics: str = "current"

    def __post_init__(self) -> None:
        if self.time_rule not in TIME_RULES:
            raise ValueError(f"time_rule must be {' or '.join(map(repr, TIME_RULES))}, not {self.time_rule!r}")
        if self.physics not in PHYSICS:
            raise ValueError(f"physics must be {' or '.join(map(repr, PHYSICS))}, not {self.physics!r}")
        sides = (0, CAMERA_SIDES[1]) if self.resolution == 0 else CAMERA_SIDES
        for name, limits in ("resolution", sides), ("rays", (0, 100)), ("action_repeat", (1, 30)):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), *limits))
        if not 0 < self.ray_degrees <= 180:
            raise ValueError(f"ray_degrees must be above 0 and at most 180, not {self.ray_degrees}")

    def __str__(self) -> str:
        facts = (
            f"{self.time_rule} time rule",
            self.resolution and f"{self.resolution}x{self.resolution} camera",
            self.rays and f"{2 * self.rays + 1} rays",
            self.action_repeat > 1 and f"action repeat {self.action_repeat}",
            self.half_turn and "half turns",
            self.physics != "current" and f"{self.physics} physics",
        )
        return ", ".join(str(each) for each in facts if each)


@dataclass(frozen=True)
class EnvSpec:
    id: str
    """The id is what `make` takes to build this environment again. It is empty if that was built from an object."""
    observation: ArraySpec | dict[str, ArraySpec]
    actions: tuple[int, ...]
    """This holds the game's own code for each action index. It is empty where there are `controls`."""
    atari: AtariProtocol | None = None
    sprites: str = ""
    """This names what JAXAtari's frames are drawn with: `installed`, or the name of our plain shapes."""
    normalization: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """This holds the `mean`, `variance` and `count` that observations are being scaled by, if they are."""
    arena: ArenaProtocol | None = None
    spaces: dict[str, Any] | None = field(default=None, compare=False, repr=False)
    """These are the environment's own spaces, as `OwnSpaces` writes them.

    Atari and the arena need none, and older files have none.
    """
    layout: dict[str, str] | None = field(default=None, compare=False, repr=False)
    """The layout says how each array of the environment's own observations was read.

    See `envs.observations.layouts`. It is None for the rules of the first release.
    """
    controls: Controls | None = None
    masks: str = ""
    """This names where the legal actions come from, if observations carry them; see `jaxcade.masks`."""
    options: Options = field(default_factory=Options)
    seats: Seats | None = None
    """The seats are set where each row is one seat of a game of several agents."""
    name: str = field(default="", compare=False)
    """Where there is no id, the name is what the environment's class is called, or what it is registered as."""
    wrapper_statistics: dict[str, str] | None = field(default=None, compare=False, repr=False)
    """This holds what the environment's wrappers have learned; see `envs.observations.wrapper_statistics`."""
    has_goals: bool = field(default=False, compare=False, repr=False)
    """This says whether observations show a goal and what has been achieved, and the game can score any such pair."""
    action_names: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """These are the environment's own words for its actions, if it has any."""

    @property
    def statistics(self) -> dict[str, Any]:
        """Returns the fields that change with play, `normalization` and `wrapper_statistics`, where they are set."""
        return {name: each for name in ("normalization", "wrapper_statistics") if (each := getattr(self, name))}

    def with_statistics_of(self, known: "EnvSpec") -> Self:
        """Returns this spec with the statistics of `known`, wherever its own have seen less."""
        own, other = self.normalization, known.normalization
        is_behind = own and other and len(own["mean"]) == len(other["mean"]) and own["count"] < other["count"]
        wrapper_statistics = self.wrapper_statistics or known.wrapper_statistics
        return replace(self, normalization=other if is_behind else own, wrapper_statistics=wrapper_statistics)

    @property
    def action_form(self) -> int | Controls:
        """Returns what a network is built for: a number of actions, or the controls."""
        return self.controls or len(self.actions)

    def blank_action(self) -> np.ndarray:
        return np.zeros(self.controls.size, np.float32) if self.controls else np.zeros((), np.int32)

    @property
    def parts(self) -> list[ArraySpec]:
        return list(self.observation.values()) if isinstance(self.observation, dict) else [self.observation]

    @property
    def frame_skip(self) -> int:
        """Returns the number of Atari frames in a step, or 1 for any other environment."""
        return self.atari.frame_skip if self.atari else 1

    @property
    def gives_bursts(self) -> bool:
        """Returns whether an observation is all the frames of a step, and so a whole stack."""
        return self.atari is not None and self.atari.screen == "burst"

    @property
    def protocol(self) -> str:
        masked = mask_of(self.observation) and "legal actions only"
        facts = self.id, self.options, masked, self.sprites and f"{self.sprites} sprites", self.atari, self.arena
        return ", ".join(str(each) for each in facts if each)

    def warn_of_other_sprites(self, known: str) -> None:
        if known and self.sprites and known != self.sprites:
            warn_once(f"these weights know {known} sprites, and {self.id} now has {self.sprites} ones")

    def advice_on_layout(self, known: "EnvSpec") -> str:
        """Returns any advice on `layout`, to end a message that this spec does not fit what a file knows."""
        may_help = self.layout and not (known.layout or known.atari or known.arena)
        return '. If that file is of the first release, make the environment with layout="version-1"' * bool(may_help)

    def map_parts(self, function: Callable[[ArraySpec], Any]) -> Any:
        """Returns the observation's structure, with `function` of each part in its place."""
        if isinstance(self.observation, dict):
            return {name: function(part) for name, part in self.observation.items()}
        return function(self.observation)

    def blank(self) -> Observation:
        return self.map_parts(lambda part: np.zeros(part.shape, part.dtype))

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if getattr(self, name) or name not in _LATER_FIELDS}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        def part(fields: dict[str, Any]) -> ArraySpec:
            return ArraySpec(tuple(map(int, fields["shape"])), np.dtype(fields["dtype"]).name)

        try:
            seen = data["observation"]
            is_array = isinstance(seen.get("dtype"), str)
            observation = part(seen) if is_array else {name: part(seen[name]) for name in seen}
            atari = AtariProtocol(**data["atari"]) if data["atari"] else None
            later = {name: kind(data[name]) for name, kind in _LATER_FIELDS.items() if name in data}
            return cls(str(data["id"]), observation, tuple(map(int, data["actions"])), atari, **later)
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"the stored description of the environment is damaged ({error!r})") from error


_LATER_FIELDS: dict[str, Any] = {
    "sprites": str,
    "normalization": dict,
    "arena": lambda data: ArenaProtocol(**data),
    "spaces": dict,
    "layout": lambda data: {name: str(layout) for name, layout in data.items()},
    "controls": Controls.from_json,
    "masks": str,
    "options": lambda data: Options.of(data["arguments"], data["wrappers"]),
    "seats": lambda data: Seats(**data),
    "name": str,
    "has_goals": bool,
    "action_names": lambda names: tuple(map(str, names)),
    "wrapper_statistics": lambda data: {name: str(text) for name, text in data.items()},
}
"""These fields are left out of the JSON where they do not apply. Each maps to the function that reads it."""


@functools.cache
def warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
