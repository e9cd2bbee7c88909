"""What `PooledInit` gains: the steps per second of random play in 1,024 copies, with a pool of 8 and without.

Needs the `jaxued` and `navix` extras.
"""

import functools

import jax
from printing import header, row
from timing import seconds_of_each

from jaxcade.envs import functional

COPIES, TICKS = 1_024, 64
GAMES = {
    "jaxued:Maze": {"walls": 0, "max_height": 7, "max_width": 7},
    "navix:Dynamic-Obstacles-6x6-Random-v0": {},
}


def player(game: functional.JaxEnv) -> functools.partial:
    env = functional.Vmap(functional.AutoReset(game), COPIES)

    @jax.jit
    def play(state: object, actions: jax.Array) -> tuple:
        return jax.lax.scan(lambda state, each: env.step(state, each), state, actions)

    actions = jax.random.randint(jax.random.key(1), (TICKS, COPIES), 0, game.action_space.n)
    return functools.partial(play, jax.jit(env.init)(jax.random.key(0))[0], actions)


def main() -> None:
    header("Game", "Games that end in a step", "Without", "With the pool", "Ratio")
    for name, arguments in GAMES.items():
        game = functional.make(name, env_args=arguments)
        players = {"plain": player(game), "pooled": player(functional.PooledInit(game, 8))}
        plain, pooled = (COPIES * TICKS / each for each in seconds_of_each(players, 3, 1).values())
        endings = players["plain"]()[1].ended.sum() / TICKS
        row(f"`{name}`", f"{endings:.0f}", f"{plain:,.0f}", f"{pooled:,.0f}", f"**{pooled / plain:.1f}**")


if __name__ == "__main__":
    main()
