"""Whether a game's agents are one team. JaxMARL's and PettingZoo's games do not say, so they are listed by class."""

from typing import Any

_RIVALRIES = (
    *(f"jaxmarl.environments.mpe.simple_{each}." for each in ("adversary", "crypto", "push", "tag", "world_comm")),
    "jaxmarl.environments.coin_game.",
    "jaxmarl.environments.smax.smax_env.",
    "jaxmarl.environments.storm.",
    *(f"mpe2.simple_{each}." for each in ("adversary", "crypto", "push", "tag", "world_comm")),
    "pettingzoo.atari.",
    "pettingzoo.classic.",
)
_TEAMS = "pettingzoo.butterfly.", "pettingzoo.classic.hanabi.", "pettingzoo.sisl."
"""The full class names of rivalries and of team games begin like this. The teams are looked at first."""


def is_cooperative(game: Any, takes_turns: bool) -> bool:
    """Returns whether a game's agents are one team, by its metadata and then by its class.

    Any other game of turns has rivals, and any other simultaneous one a team.
    """
    metadata = getattr(game, "metadata", {})
    if "is_cooperative" in metadata:
        return bool(metadata["is_cooperative"])
    classes = [f"{each.__module__}.{each.__name__}" for each in type(getattr(game, "unwrapped", game)).__mro__]
    if any(name.startswith(_TEAMS) for name in classes):
        return True
    return not (takes_turns or any(name.startswith(_RIVALRIES) for name in classes))
