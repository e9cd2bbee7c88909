"""Environments that a user hands in as Python objects, and the ids that stand for them in a config."""

import pkgutil
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from jaxcade.envs.ids import canonical, is_jax, is_multi
from jaxcade.envs.options import needs_arguments
from jaxcade.experiments.run.fingerprints import fingerprint
from jaxcade.experiments.run.objects import import_name, marked, unnamed

_FACTORY = "python:"


def identify(env: object) -> tuple[str, object]:
    """Returns the id of an environment that was given as an object, and what `envs.make` takes for it."""
    import gymnasium

    from jaxcade.envs.gym.tensors import with_arrays

    if not callable(env):
        if not (is_jax(env) or isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv)):
            raise ValueError(
                f"an environment is an id, a Gymnasium environment, a JaxEnv or a function that builds one, "
                f"not a {type(env).__name__}"
            )
        return _record(env, env), with_arrays(env)
    name = import_name(env)
    if needs_arguments(env):  # so it cannot be tried out here
        return f"{_FACTORY}{name}" if name else marked(unnamed(env), fingerprint(env)), env
    built = env()
    if is_jax(built):
        own_id = f"{'multi' if is_multi(built) else 'jax'}:{name}"
        return (own_id, own_id) if name else (_record(env, built), built)
    if not isinstance(built, gymnasium.Env):
        raise ValueError(f"the function must build one Gymnasium environment or JaxEnv, not a {type(built).__name__}")
    built.close()
    with closing(env()) as second:
        if second.unwrapped is built.unwrapped:
            raise ValueError("the function gives the same environment each time; let it build a new one")
    return f"{_FACTORY}{name}" if name else _record(env, built), env


def _record(given: object, built: object) -> str:
    return marked(unnamed(given), fingerprint((given, *_layers(built)), reads_lists=False))


def _layers(env: Any) -> Iterator[object]:
    """Yields what Gymnasium knows of how each wrapper and the game were made."""
    if is_jax(env):
        yield env
    elif env.unwrapped is not env:
        yield type(env), vars(env).get("_saved_kwargs"), vars(env).get("_max_episode_steps")
        yield from _layers(env.env) if hasattr(env, "env") else ()
    else:
        yield type(env), env.spec and (env.spec.id, fingerprint(env.spec.kwargs))


def resolve(env: object) -> object:
    """Returns what `envs.make` takes for an environment.

    `python:MODULE:NAME` names a function that builds a Gymnasium environment.
    """
    if not (isinstance(env := canonical(env), str) and is_factory_id(env)):
        return env
    try:
        found = pkgutil.resolve_name(env.removeprefix(_FACTORY))
    except (AttributeError, ImportError, ValueError) as error:
        raise ValueError(f"cannot import {env}: {error}. Run from the folder that holds the module.") from error
    if not callable(found):
        raise ValueError(f"{env} is not a function that builds an environment")
    return identify(found)[1]


def is_factory_id(env_id: str) -> bool:
    return canonical(env_id).startswith(_FACTORY)


def is_single(env: object) -> bool:
    """Returns whether `env` is one live environment, of which no other copy can be built."""
    return not (isinstance(env, str) or callable(env) or is_jax(env))
