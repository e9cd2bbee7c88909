"""What kind of environment an id names."""

import re
from typing import Any

ZOO_MODULE = re.compile(r"(?:pettingzoo\.)?((?:atari|butterfly|classic|sisl)\.\w+)")
"""This pattern matches the name of one of PettingZoo's own modules."""
_SUITES = (
    "gymnax:",
    "brax:",
    "playground:",
    "jumanji:",
    "xminigrid:",
    "craftax:",
    "jaxued:",
    "navix:",
    "kinetix:",
    "wordle:",
)
_MULTI_KINDS = ("pgx:", "connectx:", "jaxmarl:", "mapox:", "multi:", "pettingzoo:")
_CONSOLES = ("gameboy:", "nes:")
_JAX_KINDS = ("jaxatari:", "jaxatari-objects:", *_SUITES, "jax:", "arena:", *_MULTI_KINDS[:-1])
_ARENA_KINDS = ("arena:", "animalai:")
_KINDS = (*_JAX_KINDS, *_CONSOLES, "animalai:", "pettingzoo:", "gym:", "ale:", "ale-ram:", "python:")


def canonical(env: Any) -> Any:
    """Returns an id with its kind in lower case."""
    if not isinstance(env, str):
        return env
    kind, colon, name = env.partition(":")
    if f"{kind.lower()}{colon}" not in _KINDS:
        return env
    return f"{kind.lower()}:{'ALE/' + name[4:] if name.lower().startswith('ale/') and kind.lower() == 'gym' else name}"


def refuse_sticky(sticky: float | None, env: Any) -> None:
    if sticky:
        raise ValueError(f"sticky actions are for Atari games, and {named(env)} is not one")


def named(env: Any) -> str:
    """Returns what to call an environment in a message, as an object's own text may list all its arrays."""
    return env if isinstance(env, str) else "this environment"


def is_atari(env: Any) -> bool:
    """Returns whether `env` names a game on the real Atari emulator."""
    return isinstance(env, str) and (
        not env.startswith(("gym:", "animalai:", "pettingzoo:", *_CONSOLES, *_JAX_KINDS)) or env.startswith("gym:ALE/")
    )


def is_console(env: Any) -> bool:
    return isinstance(env, str) and env.startswith(_CONSOLES)


def is_arena(env: Any) -> bool:
    """Returns whether `env` is an `Arena`, or names Animal-AI's arenas in JAX or in the Unity player."""
    return env.startswith(_ARENA_KINDS) if isinstance(env, str) else hasattr(env, "layouts")


def is_multi(env: Any) -> bool:
    """Returns whether `env` is or names a game of several agents."""
    return env.startswith(_MULTI_KINDS) if isinstance(env, str) else hasattr(env, "seats") and is_jax(env)


def is_jax(env: Any) -> bool:
    return env.startswith(_JAX_KINDS) if isinstance(env, str) else hasattr(env, "init")


def imports_a_module(env_id: str) -> bool:
    """Returns whether making this id would run a user's code, which a weights file alone must never cause."""
    env_id = canonical(env_id)
    if env_id.startswith("pettingzoo:"):
        return not ZOO_MODULE.fullmatch(env_id.partition(":")[2])
    return env_id.startswith(("jax:", "multi:")) or (
        ":" in env_id.partition(":")[2] and not (is_atari(env_id) or is_arena(env_id) or is_console(env_id))
    )
