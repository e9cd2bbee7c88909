"""Builds a game of several agents from its id."""

import functools
import pkgutil
from typing import Any

from jaxcade.envs.base import Environment
from jaxcade.envs.multi import zoo
from jaxcade.envs.multi.connectx import ConnectX
from jaxcade.envs.multi.in_jax import JaxSeats, SeatedGames, seated_games
from jaxcade.envs.multi.jaxmarl_games import JaxMARL
from jaxcade.envs.multi.mapox_games import Mapox
from jaxcade.envs.multi.pgx_games import Pgx
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.envs.multi.points import keeping_score
from jaxcade.envs.multi.seated import SeatedEnvironment
from jaxcade.envs.multi.versus import Versus
from jaxcade.envs.options import Options


def for_loops(
    env: Any, copies: int, seed: int, render: bool, options: Options, factored: bool, opponent: Any
) -> Environment:
    games: SeatedEnvironment
    if not isinstance(env, str):
        games = JaxSeats(
            seated_games(options.builder(lambda: env, "this game", keeping_score)(), copies, factored), "", seed
        )
    elif env.startswith("pettingzoo:"):
        games = zoo.Zoo(zoo.builder(env.partition(":")[2], render), options, copies, seed, env, factored)
    else:
        games = JaxSeats(_shared_games(env, copies, options, factored), env, seed)
    if opponent is None:
        return games
    if opponent != "random" and not hasattr(opponent, "act"):
        raise ValueError(f'opponent must be "random", or a player such as a PolicyTester; not {opponent!r}')
    return Versus(games, RandomPlayer(seed) if opponent == "random" else opponent)


@functools.lru_cache(maxsize=8)
def _shared_games(env: str, copies: int, options: Options, factored: bool) -> SeatedGames:
    kind, _, name = env.partition(":")
    builders: dict[str, Any] = {
        "pgx": Pgx.named,
        "jaxmarl": JaxMARL.named,
        "connectx": ConnectX.named,
        "mapox": Mapox.named,
        "multi": _own,
    }
    return seated_games(
        options.builder(functools.partial(builders[kind], name), env, keeping_score)(), copies, factored
    )


def _own(name: str, /, **arguments: Any) -> Any:
    try:
        found = pkgutil.resolve_name(name)
    except (AttributeError, ImportError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}. Run from the folder that holds the module.") from error
    return found(**arguments) if callable(found) or arguments else found
