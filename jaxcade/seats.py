"""In a game of several agents, each row of observations also says whose it is, and whether that seat is to act."""

from typing import Any

SEEN, SEAT, TURN, WORLD = "seen", "seat", "turn", "world"
"""The seat's own view; its number, one-hot; two flags; and the global state. Networks need that to sort last."""


def is_acting(observation: Any) -> Any:
    return observation[TURN][..., 0] != 0


def is_first_turn(observation: Any) -> Any:
    """Whether this is the seat's first decision in its game, which is where its memory starts."""
    return observation[TURN][..., 1] != 0


def without_world(observation: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in observation.items() if name != WORLD}
