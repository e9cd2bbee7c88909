"""Kinetix's physics puzzles."""

import functools
import importlib.util
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from gymnasium import spaces

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, next_key, raw, strongly_typed
from jaxcade.envs.functional.suites import Suite
from jaxcade.envs.names import closest

INSTALL = 'pip install ".[kinetix]" && pip install --no-deps kinetix-env jax2d'
"""Kinetix asks for an older JAX, and works with ours."""


class Kinetix(Suite):
    """`s/h0_weak_thrust` and its like are hand-made levels. `s/random` draws a new one of that size for each game."""

    @classmethod
    def named(cls, name: str, max_timesteps: int = 256) -> JaxEnv:
        if not importlib.util.find_spec("kinetix"):
            raise ImportError(f"kinetix is not installed; in jaxcade's folder, run: {INSTALL}")
        with redirect_stdout(sys.stderr):
            import kinetix.environment as kinetix
            from jax2d.engine import PhysicsEngine
            from kinetix.util.saving import load_evaluation_levels

        files = Path(kinetix.__file__).parents[1].glob("levels/[sml]/*.json")
        known = [*(f"{file.parent.name}/{file.stem}" for file in files), *(f"{size}/random" for size in "sml")]
        name = closest(name, known, "Kinetix level")
        params = kinetix.EnvParams(max_timesteps=max_timesteps + 1)  # it would report its limit as a true ending
        if name.endswith("/random"):
            sizes = kinetix.static_env_params_from_size(name[0])
            rules = {"engine": PhysicsEngine(sizes), "env_params": params, "static_env_params": sizes}
            new_level: Any = functools.partial(kinetix.sample_kinetix_level, **rules, ued_params=kinetix.UEDParams())
        else:
            levels, sizes = load_evaluation_levels([name])
            new_level = lambda key: jax.tree.map(lambda part: part[0], levels)  # noqa: E731
        kinds = kinetix.ActionType.MULTI_DISCRETE, kinetix.ObservationType.SYMBOLIC_FLAT
        game = kinetix.make_kinetix_env(*kinds, new_level, params, sizes, auto_reset=False)
        branches = [3] * sizes.num_motor_bindings + [2] * sizes.num_thruster_bindings
        return cls.limited(game, spaces.MultiDiscrete(branches), max_timesteps, params)

    def init(self, key: Key) -> tuple[State, Info]:
        own, later = jax.random.split(raw(key))
        obs, world = self.game.reset_env(own, self.params, None)
        return (strongly_typed(world), later), Info.of(obs, numbers={"is_success": False})

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        obs, world, reward, is_over, numbers = self.game.step_env(state[1], state[0], action, self.params)
        obs, reward = jnp.nan_to_num(obs), jnp.nan_to_num(reward)  # it ends a game whose physics has blown up
        info = Info.of(obs, reward, is_over, numbers={"is_success": numbers["GoalR"]})
        return (strongly_typed(world, state[0]), next_key(state[1])), info

    @property
    def restarts_are_costly(self) -> bool:
        return True
