"""In a game of several agents, each row of observations also says whose it is, and whether that seat is to act."""

from typing import Any

SEEN, SEAT, TURN, WORLD = "seen", "seat", "turn", "world"
"""These keys name a seat's own view, its one-hot number, two flags about its turn, and the global state.

Networks need the global state's key to sort last.
"""


def is_acting(observation: Any) -> Any:
    return observation[TURN][..., 0] != 0


def is_first_turn(observation: Any) -> Any:
    """Returns whether this is the seat's first decision in its game, which is where its memory starts."""
    return is_acting(observation) & (observation[TURN][..., 1] != 0)


def has_left(observation: Any) -> Any:
    """Returns whether the seat will never act again in this game, which the second flag says while it is not acting."""
    return ~is_acting(observation) & (observation[TURN][..., 1] != 0)


def without_world(observation: Any) -> dict[str, Any]:
    return {name: part for name, part in observation.items() if name != WORLD}
