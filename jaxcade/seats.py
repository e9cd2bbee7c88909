"""In a game of several agents, each row of observations also says whose it is, and whether that seat is to act."""

from typing import Any

SEEN, SEAT, TURN, WORLD = "seen", "seat", "turn", "world"
"""The seat's own view; its number, one-hot; two flags; and the global state. Networks need that to sort last."""


def is_acting(observation: Any) -> Any:
    return observation[TURN][..., 0] != 0


def is_first_turn(observation: Any) -> Any:
    """Whether this is the seat's first decision in its game, which is where its memory starts."""
    return is_acting(observation) & (observation[TURN][..., 1] != 0)


def has_left(observation: Any) -> Any:
    """For a seat that is not acting, the second flag says that it never will again in this game."""
    return ~is_acting(observation) & (observation[TURN][..., 1] != 0)


def without_world(observation: Any) -> dict[str, Any]:
    return {name: part for name, part in observation.items() if name != WORLD}
