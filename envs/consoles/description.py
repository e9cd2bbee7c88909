"""Reads the TOML that describes a console's game. `docs/consoles.md` specifies it."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from jaxcade.envs.consoles import pokemon
from jaxcade.envs.consoles.emulators import BUTTONS, EMULATORS
from jaxcade.envs.consoles.rules import CHANGES, Change, Condition, Number, Onset, Reward
from jaxcade.envs.names import closest, squash
from jaxcade.envs.spec import MAX_EPISODE_STEPS, whole_number
from jaxcade.envs.toml import read_toml

SHIPPED = {file.stem: file for file in sorted(Path(__file__).with_name("games").glob("*.toml"))}
MOST_FRAMES = 20_000
_BUILT_IN: dict[str, Reward] = {"pokemon-exploration": pokemon.Exploration(), "pokemon-party": pokemon.Party()}
_COUNTS = {"frame_skip": (4, 1, 600), "noop_max": (30, 0, 600), "max_steps": (MAX_EPISODE_STEPS, 1, 10**9)}
"""Each of these numbers has a default, a least and a largest value."""
_KEYS = "console", "actions", "hold_frames", "state", "opening", "numbers", "rewards", "endings", *_COUNTS


@dataclass(frozen=True, kw_only=True)
class Description:
    console: str
    actions: tuple[frozenset[str], ...]
    frame_skip: int
    hold_frames: int
    noop_max: int
    max_steps: int
    state: Path | None
    opening: tuple[tuple[frozenset[str], int], ...]
    numbers: dict[str, Number]
    rewards: tuple[Reward, ...]
    endings: tuple[Condition, ...]
    outline: str
    """This text holds all that the file says, and nothing of how it is written."""

    @classmethod
    def read(cls, path: Path) -> Self:
        table = read_toml(path)
        try:
            return cls._of(_table(table, *_KEYS), path.parent)
        except KeyError as error:
            raise ValueError(f"{path} lacks {error.args[0]}") from error
        except (AttributeError, TypeError) as error:
            raise ValueError(f"{path} has a value of the wrong kind ({error})") from error
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error

    @classmethod
    def _of(cls, table: dict[str, Any], folder: Path) -> Self:
        counts = {name: whole_number(name, table.get(name, usual), *ends) for name, (usual, *ends) in _COUNTS.items()}
        numbers = {name: _number(each) for name, each in table.get("numbers", {}).items()}
        opening = [(_buttons(held), whole_number("frames", n, 1, MOST_FRAMES)) for held, n in table.get("opening", ())]
        if sum(frames for _, frames in opening) > MOST_FRAMES:
            raise ValueError(f"the opening may last {MOST_FRAMES:,} frames; start from a saved state in its place")
        if not (isinstance(table["actions"], list) and table["actions"]):
            raise ValueError('actions must be a list, as in ["noop", "right", "right+a"]')
        return cls(
            console=closest(table["console"], EMULATORS, "console"),
            actions=tuple(map(_buttons, table["actions"])),
            hold_frames=whole_number(
                "hold_frames", table.get("hold_frames", counts["frame_skip"]), 1, counts["frame_skip"]
            ),
            state=folder / Path(table["state"]).expanduser() if "state" in table else None,
            opening=tuple(opening),
            numbers=numbers,
            outline=json.dumps(table, sort_keys=True),
            rewards=tuple(_reward(each, numbers) for each in table.get("rewards", ())),
            endings=tuple(_condition(each, numbers) for each in table.get("endings", ())),
            **counts,
        )


def find(rom: Path, game: str) -> Path:
    """Returns the description that `game` names, or else the one beside the ROM."""
    if game:
        return next((SHIPPED[name] for name in SHIPPED if squash(name) == squash(game)), Path(game).expanduser())
    if not (beside := rom.with_suffix(".toml")).is_file():
        raise FileNotFoundError(
            f"there is no {beside} to describe the game. Write one, or name one by --env-arg game=FILE; "
            f"these come with jaxcade: {', '.join(SHIPPED)}"
        )
    return beside


def _table(given: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {closest(key, keys, "key"): value for key, value in given.items()}


def _buttons(action: str) -> frozenset[str]:
    return frozenset(closest(name, ["noop", *BUTTONS], "button") for name in action.split("+")) - {"noop"}


def _number(given: Any) -> Number:
    table = _table(given, "addresses", "base") if isinstance(given, dict) else {"addresses": given}
    addresses = table["addresses"] if isinstance(table["addresses"], list) else [table["addresses"]]
    whole_number("the count of a number's addresses", len(addresses), 1, 16)
    base = whole_number("base", table.get("base", 256), 1, 256)
    return Number(tuple(whole_number("an address", each, 0, 0xFFFF) for each in addresses), base)


def _condition(given: dict[str, Any], numbers: dict[str, Number]) -> Condition:
    table = _table(given, "number", "equals", "above", "below")
    if len(table) < 2:
        raise ValueError(f"{given} needs a number, and one of equals, above and below")
    number = numbers[closest(table["number"], numbers, "number")]
    low, high = table.get("above", -math.inf) + 1, table.get("below", math.inf) - 1
    return Condition(number, max(low, table.get("equals", low)), min(high, table.get("equals", high)))


def _reward(given: dict[str, Any], numbers: dict[str, Number]) -> Reward:
    table = _table(given, *CHANGES, "when", "built_in", "weight", "limit")
    if len(kinds := table.keys() - {"weight", "limit"}) != 1:
        raise ValueError(f"a reward has one of {', '.join(CHANGES)}, when and built_in, and not as in {given}")
    (kind,), sizes = kinds, {name: float(table[name]) for name in table.keys() - kinds}
    if not all(map(math.isfinite, sizes.values())):
        raise ValueError(f"the numbers in {given} must be finite")
    if kind in CHANGES:
        return Change(numbers[closest(table[kind], numbers, "number")], kind, **sizes)
    if unused := sizes.keys() - ({"weight"} if kind == "when" else set()):
        raise ValueError(f"{min(unused)} has no effect with {kind}")
    if kind == "built_in":
        return _BUILT_IN[closest(table[kind], _BUILT_IN, "built-in reward")]
    conditions = table[kind] if isinstance(table[kind], list) else [table[kind]]
    return Onset(tuple(_condition(each, numbers) for each in conditions), **sizes)
