"""Every kind of object that the arena simulates: its shape, size, look and effect."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.names import squash

TAGS = ("fence", "wall", "ramp", "block", "green", "yellow", "red", "death", "hot")
"""These tags are what a ray tells apart. Tunnels are walls."""
OPAQUE, GLASS, TINT, UNSEEN = range(4)
Triple = tuple[float, float, float]


class Piece(NamedTuple):
    """A piece is an upright prism, in shares of an object's size. Its bottom and top are given at the two ends of z."""

    x: tuple[float, float] = (-0.5, 0.5)
    z: tuple[float, float] = (-0.5, 0.5)
    bottom: tuple[float, float] = (0, 0)
    top: tuple[float, float] = (1, 1)


@dataclass(frozen=True)
class Kind:
    name: str
    smallest: Triple = (1, 1, 1)
    largest: Triple = (1, 1, 1)
    pieces: tuple[Piece, ...] = (Piece(),)
    turn: float = 0
    """The turn is the angle in degrees from the object's axes to those of its pieces."""
    swaps_size: bool = False
    """This flag says whether the pieces' x takes the size's z, and the other way round."""
    colour: Triple = (-1, -1, -1)
    takes_colour: bool = False
    took_colour_in_2019: bool = False
    layer: int = OPAQUE
    tag: str = ""
    is_ball: bool = False
    is_solid: bool = False
    is_zone: bool = False
    inverse_mass: float = 0
    """The inverse mass is 0 for an object that cannot be pushed."""
    inverse_mass_2019: float = 0
    """This is the inverse mass in the 2019 player, with the agent's mass scaled to what it is now."""
    friction: float = 0.25
    tips: bool = False
    is_fixture: bool = False
    """A fixture stays where it is put, even in the air."""
    is_goal: bool = False
    ripens: bool = False
    """A goal that ripens changes its worth while its size stays."""
    worth: float = 0
    """The worth is the reward for each unit of a goal's diameter."""
    ends: bool = False
    launch_speed: float = 0

    @property
    def tag_index(self) -> int:
        return TAGS.index(self.tag) if self.tag else -1

    @property
    def never_falls(self) -> bool:
        return self.is_fixture or self.name.startswith("CylinderTunnel")


def _mirrored(piece: Piece) -> Piece:
    return Piece(piece.x, (-piece.z[1], -piece.z[0]), piece.bottom[::-1], piece.top[::-1])


def _goal(name: str, colour: Triple, tag: str, worth: float, ends: bool, **own: Any) -> tuple[Kind, Kind]:
    usual: dict[str, Any] = {"smallest": (0.5,) * 3, "takes_colour": True, "is_ball": True, "is_goal": True}
    own = usual | own
    still = Kind(name, largest=(5,) * 3, pieces=_POINT, colour=colour, tag=tag, worth=worth, ends=ends, **own)
    return still, replace(still, name=f"{name}Bounce", launch_speed=10)


def _changing(name: str, ripens: bool) -> tuple[Kind, Kind]:
    return _goal(name, _YELLOW, "yellow", 1, False, smallest=(0.05,) * 3, ripens=ripens, takes_colour=not ripens)


def _fixture(name: str, *pieces: Piece, **own: Any) -> Kind:
    return _solid(name, pieces=pieces, tag="wall", is_fixture=True, **own)


def _column(half: float, bottom: float, top: float) -> Piece:
    return Piece((-half, half), (-half, half), (bottom, bottom), (top, top))


def _with_glass(kind: Kind) -> tuple[Kind, Kind]:
    return kind, replace(kind, name=f"{kind.name}Transparent", colour=_GLASS, **_PAINTED_NEVER, layer=GLASS)


_solid = functools.partial(Kind, is_solid=True)
_box = functools.partial(_solid, smallest=(0.5,) * 3, largest=(10,) * 3, tag="block", takes_colour=True, tips=True)
_letter = functools.partial(
    _solid,
    smallest=(1, 0.3, 3),
    largest=(5, 2, 20),
    turn=90,
    colour=(188, 196, 204),
    takes_colour=True,
    tag="block",
    inverse_mass=1 / 180,
    inverse_mass_2019=1 / 300,
    friction=0.6,
)
_decoration = functools.partial(
    Kind, smallest=(0.001,) * 3, largest=(40,) * 3, takes_colour=True, took_colour_in_2019=True
)
_zone = functools.partial(Kind, smallest=(1, 0.5, 1), largest=(40, 10, 40), is_zone=True)

_GLASS, _YELLOW = (180, 200, 230), (245, 221, 104)
_PAINTED: dict[str, Any] = {"takes_colour": True, "took_colour_in_2019": True}
_PAINTED_NEVER: dict[str, Any] = dict.fromkeys(_PAINTED, False)
_POINT = (Piece((0, 0), (0, 0), (0.5, 0.5), (0.5, 0.5)),)
_SUNKEN = (Piece(bottom=(-0.5, -0.5), top=(0.5, 0.5)),)
_HALF_ARCH = Piece(z=(0.43, 0.5), top=(0.28, 0.1)), Piece(z=(0.22, 0.43), bottom=(0.44, 0.2), top=(0.49, 0.28))
_ARCH = Piece(z=(-0.22, 0.22), bottom=(0.44, 0.44), top=(0.49, 0.49)), *_HALF_ARCH, *map(_mirrored, _HALF_ARCH)
_TUNNEL = _solid("CylinderTunnel", (2.5,) * 3, (10,) * 3, _ARCH, 90, True, (108, 126, 156), **_PAINTED, tag="wall")
_U_ARM, _L_BAR = Piece((0.15, 0.75), (0.5, 0.6)), Piece((-0.15, 0.15), (-0.55, 0.55))
_RIM = Piece(z=(0.45, 0.5)), Piece(x=(0.45, 0.5)), Piece(x=(-0.5, -0.45))
_OPEN_BOX = Piece(top=(0.05, 0.05)), *_RIM, _mirrored(_RIM[0])
_DISPENSER: dict[str, Any] = {"colour": (52, 96, 150), **_PAINTED}

# Saved games hold indices into it, so a new kind goes last.
KINDS = (
    Kind("", layer=UNSEEN),
    Kind("Agent", pieces=_POINT, layer=UNSEEN, is_ball=True),
    *_goal("GoodGoal", (188, 224, 138), "green", 1, ends=True),
    *_goal("GoodGoalMulti", _YELLOW, "yellow", 1, ends=False),
    *_goal("BadGoal", (242, 109, 114), "red", -1, ends=True),
    *_with_glass(_solid("Wall", (0.1,) * 3, (40, 10, 40), **_PAINTED, tag="wall", tips=True)),
    _solid("Ramp", (0.5, 0.1, 0.5), (40, 10, 40), (Piece(top=(1, 0)),), **_PAINTED, tag="ramp"),
    *_with_glass(_TUNNEL),
    _box("LightBlock", colour=(116, 130, 146), inverse_mass=1 / 220, inverse_mass_2019=1 / 100),
    _box("HeavyBlock", colour=(90, 110, 138), inverse_mass=1 / 420, inverse_mass_2019=1 / 200),
    _letter("UBlock", pieces=(Piece((-0.15, 0.15), (-0.6, 0.6)), _U_ARM, _mirrored(_U_ARM))),
    _letter("LBlock", pieces=(_L_BAR, Piece((0.15, 0.75), (-0.55, -0.45)))),
    _letter("JBlock", pieces=(_L_BAR, Piece((-0.75, -0.15), (-0.55, -0.45)))),
    _zone("DeathZone", pieces=_SUNKEN, colour=(157, 0, 10), layer=TINT, tag="death", ends=True),
    _zone("HotZone", pieces=_SUNKEN, colour=(228, 122, 64), layer=TINT, tag="hot"),
    _zone("DataZone", colour=_GLASS, layer=GLASS),
    *_goal("BadGoalMulti", (255, 119, 0), "red", -1, ends=False),
    *_goal("DecoyGoal", (205, 214, 230), "block", 0, ends=True),
    *_changing("DecayGoal", ripens=True),
    _changing("RipenGoal", ripens=True)[0],
    _changing("GrowGoal", ripens=False)[0],
    _changing("ShrinkGoal", ripens=False)[0],
    _box(
        "HollowBox",
        largest=(5,) * 3,
        pieces=_OPEN_BOX,
        colour=(200, 208, 216),
        tips=False,
        inverse_mass=1 / 220,
        inverse_mass_2019=1 / 100,
    ),
    _fixture(
        "SignBoard",
        Piece((-0.15, 0.15), (-1.47, 1.47), top=(2, 2)),
        smallest=(0.5,) * 3,
        largest=(2.5,) * 3,
        colour=(130, 108, 95),
        **_PAINTED,
    ),
    _fixture("SpawnerTree", _column(0.22, 0, 2.4), colour=(115, 85, 70)),
    _fixture(
        "SpawnerDispenserTall", _column(0.8, 0, 0.8), _column(0.7, 0.8, 3.6), _column(0.8, 3.6, 4.46), **_DISPENSER
    ),
    _fixture(
        "SpawnerContainerShort", _column(0.8, 0, 0.35), _column(0.7, 0.35, 1.35), _column(0.8, 1.35, 1.67), **_DISPENSER
    ),
    _fixture("SpawnerButton", _column(0.2, 0, 1.6), _column(0.3, 0.6, 1.1), colour=(190, 215, 140)),
    # No file can name the rest.
    _decoration("paint"),
    _decoration("cell"),
    _decoration("button", colour=(30, 190, 250)),
    _zone("hidden zone", layer=UNSEEN),
)
NOTHING, AGENT = 0, 1
PAINT, CELL, BUTTON, HIDDEN_ZONE = range(len(KINDS) - 4, len(KINDS))
MOST_PIECES = max(len(kind.pieces) for kind in KINDS)
_OLD_NAMES = {
    "Cardbox1": "LightBlock",
    "Cardbox2": "HeavyBlock",
    "UObject": "UBlock",
    "LObject": "LBlock",
    "LObject2": "JBlock",
    "JObject": "JBlock",
    "AntiDecayGoal": "RipenGoal",
    "SignPosterboard": "SignBoard",
    "SpawnerDispenser": "SpawnerDispenserTall",
    "SpawnerContainer": "SpawnerContainerShort",
    "SpawnerDispenserShort": "SpawnerContainerShort",
    "Pillar-Button": "SpawnerButton",
}
NAMES = [kind.name for kind in KINDS[1:PAINT]] + list(_OLD_NAMES)
_INDEX = {squash(name): NAMES.index(_OLD_NAMES.get(name, name)) + 1 for name in NAMES}


def index_of(name: str) -> int:
    """Returns a name's index in `KINDS`, or `NOTHING` for a name that the real player does not have either."""
    return _INDEX.get(squash(name), NOTHING)


def trait(name: str, kinds: Any) -> jax.Array:
    """Returns a field of `Kind` for each of an array of indices into `KINDS`."""
    return jnp.asarray(np.array([getattr(kind, name) for kind in KINDS])).at[kinds].get(mode="promise_in_bounds")
