"""Thin adapters for the JAX suites. None restarts by itself, and each tells a time limit from a true ending."""

import copy
import sys
from contextlib import redirect_stdout
from types import ModuleType
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, next_key, raw, static, strongly_typed
from jaxcade.envs.functional.episodes import Truncation
from jaxcade.envs.names import closest, import_extra
from jaxcade.envs.observations.spaces import space_of


class Suite(JaxEnv):
    """This base adapter takes its observation space from what the game gives, since few suites declare it rightly."""

    game: Any = static()
    actions: spaces.Space = static()
    time_limit: int | None = static()
    params: Any = None

    @classmethod
    def limited(cls, *fields: Any) -> JaxEnv:
        env = cls(*fields)
        return Truncation(env, env.time_limit) if env.time_limit else env

    @property
    def action_space(self) -> spaces.Space:
        return self.actions

    @property
    def observation_space(self) -> spaces.Space:
        def space(part: Any) -> spaces.Space:
            if part.dtype in (np.uint8, bool):
                return spaces.Box(0, 1 if part.dtype == bool else 255, part.shape, part.dtype.type)
            return spaces.Box(-np.inf, np.inf, part.shape)

        return space_of(jax.tree.map(space, jax.eval_shape(self.init, np.zeros(2, np.uint32))[1].obs))


class Brax(Suite):
    @classmethod
    def named(cls, name: str, episode_length: int = 1000, **arguments: Any) -> JaxEnv:
        envs = _imported("brax", "brax.envs")
        game = envs.get_environment(closest(name, envs._envs, "Brax environment"), **arguments)
        return cls.limited(game, spaces.Box(-1, 1, (game.action_size,)), episode_length)

    def init(self, key: Key) -> tuple[State, Info]:
        state = strongly_typed(self.game.reset(raw(key)))
        return state, Info.of(self._seen(state.obs), numbers=state.metrics)

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        new = strongly_typed(self.game.step(state, action), state)
        return new, Info.of(self._seen(new.obs), new.reward, new.done, numbers=new.metrics)

    def _seen(self, obs: Any) -> Any:
        """Returns an observation without the part that only a critic may know."""
        return {name: obs[name] for name in obs if name != "privileged_state"} if isinstance(obs, dict) else obs


class Playground(Brax):
    @classmethod
    def named(cls, name: str, **arguments: Any) -> JaxEnv:  # type: ignore[override]
        registry = _imported("playground", "mujoco_playground").registry
        name = closest(name, registry.ALL_ENVS, "Playground environment")
        game = registry.load(
            name, config_overrides={"impl": "jax"} | arguments
        )  # Warp's data cannot be sharded or saved
        if game._config.action_repeat != 1:
            raise ValueError(f"playground:{name} repeats each action, which this adapter cannot; give action_repeat=1")
        return cls.limited(game, spaces.Box(-1, 1, (game.action_size,)), game._config.episode_length)


class Jumanji(Suite):
    @classmethod
    def named(cls, name: str, **arguments: Any) -> JaxEnv:
        jumanji = _imported("jumanji")
        game = copy.copy(jumanji.make(closest(name, jumanji.registered_environments(), "Jumanji game"), **arguments))
        if limit := getattr(game, "time_limit", None):
            game.time_limit += 1  # most of its games would report their limit as a true ending
        sizes = np.asarray(game.action_spec.maximum) + 1 if hasattr(game.action_spec, "num_values") else None
        if sizes is None:
            raise ValueError(f"jumanji:{name} has actions from {game.action_spec}, which are not discrete")
        return cls.limited(game, spaces.MultiDiscrete(sizes) if sizes.ndim else spaces.Discrete(int(sizes)), limit)

    def init(self, key: Key) -> tuple[State, Info]:
        state, step = self.game.reset(raw(key))
        return strongly_typed(state), Info.of(_plain(step.observation), numbers=step.extras)

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        """Plays one step. Several agents' rewards are summed, as one learner plays them all."""
        new, step = self.game.step(state, action)
        info = Info.of(_plain(step.observation), step.reward.sum(), *_endings(step), numbers=step.extras)
        return strongly_typed(new, state), info


class XMiniGrid(Suite):
    @classmethod
    def named(cls, name: str, **arguments: Any) -> JaxEnv:
        """Builds an XLand-MiniGrid game by name.

        XLand's rooms need a `ruleset`. Its benchmarks of them are pickles from the web, so we load none.
        """
        xminigrid = _imported("xminigrid")
        name = closest(name, xminigrid.registered_environments(), "XLand-MiniGrid game")
        game, params = xminigrid.make(name)
        if isinstance(given := arguments.get("ruleset"), dict):
            arguments["ruleset"] = params.ruleset.replace(**{key: jax.numpy.uint8(given[key]) for key in given})
        params = params.replace(**arguments)
        if hasattr(params, "ruleset") and given is None:
            raise ValueError(
                f"xminigrid:{name} has no goal of its own, so nothing in it would pay. Give it a ruleset in XLand's "
                'codes, as in --env-arg "ruleset={goal: [3, 3, 1, 0, 0], init_tiles: [[3, 1]]}" to reach a red ball'
            )
        return cls(game, spaces.Discrete(game.num_actions(params)), params.max_steps, params)

    def init(self, key: Key) -> tuple[State, Info]:
        step = strongly_typed(self.game.reset(self.params, raw(key)))
        return step, Info.of(step.observation)

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        step = strongly_typed(self.game.step(self.params, state, action), state)
        return step, Info.of(step.observation, step.reward, *_endings(step))


class Navix(Suite):
    @classmethod
    def named(cls, name: str, observation: str = "symbolic_first_person", **arguments: Any) -> JaxEnv:
        """Builds a Navix game by name. `observation` names one of the functions in `navix.observations`."""
        navix = _imported("navix")
        views = [f"{kind}{eyes}" for kind in ("symbolic", "categorical", "rgb") for eyes in ("", "_first_person")]
        view = getattr(navix.observations, closest(observation, views, "Navix observation"))
        known = {each.removeprefix("Navix-"): each for each in navix.registry()}
        game = navix.make(
            known[closest(name.removeprefix("Navix-"), known, "Navix game")], observation_fn=view, **arguments
        )
        return cls(game, spaces.Discrete(len(game.action_set)), game.max_steps)

    def init(self, key: Key) -> tuple[State, Info]:
        step = strongly_typed(self.game.reset(raw(key)))
        return step, Info.of(step.observation, numbers={"is_success": False})

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        going_on = state.replace(step_type=np.int32(0))  # or a batch would pay for a restart in every step
        step = strongly_typed(self.game.step(going_on, action), state)
        endings = step.is_termination(), step.is_truncation()
        return step, Info.of(step.observation, step.reward, *endings, numbers={"is_success": step.reward > 0})


class Craftax(Suite):
    @classmethod
    def named(cls, name: str, **arguments: Any) -> JaxEnv:
        known = [f"Craftax{kind}-{view}-v1" for kind in ("", "-Classic") for view in ("Symbolic", "Pixels")]
        with redirect_stdout(sys.stderr):
            game = _imported("craftax", "craftax.craftax_env").make_craftax_env_from_name(
                closest(name, known, "Craftax game"), auto_reset=False
            )
        params = game.default_params.replace(**arguments)
        endless = params.replace(max_timesteps=params.max_timesteps + 1)  # it would report its limit as a true ending
        return cls.limited(game, spaces.Discrete(game.num_actions), params.max_timesteps, endless)

    def init(self, key: Key) -> tuple[State, Info]:
        reset_key, step_key = jax.random.split(raw(key))
        obs, world = self.game.reset_env(reset_key, self.params)
        return (strongly_typed(world), step_key), Info.of(obs, numbers=self._numbers(world))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        obs, world, reward, terminated, _ = self.game.step_env(state[1], state[0], action, self.params)
        info = Info.of(obs, reward, terminated, numbers=self._numbers(world))
        return (strongly_typed(world, state[0]), next_key(state[1])), info

    def _numbers(self, world: Any) -> dict[str, jax.Array]:
        return {"achievements": world.achievements.sum()}

    @property
    def restarts_are_costly(self) -> bool:
        return True


class JaxUEDMaze(Suite):
    """This adapter runs JaxUED's mazes.

    `Maze` draws a new level for each game. Any other name is one of JaxUED's hand-made levels.
    """

    new_level: Any = static(default=None)

    @classmethod
    def named(cls, name: str, walls: int = 25, max_steps_in_episode: int = 250, **arguments: Any) -> JaxEnv:
        maze = _imported("jaxued", "jaxued.environments.maze")
        name, game = closest(name, ["Maze", *maze.level.prefabs], "JaxUED level"), maze.Maze(**arguments)
        new_level = maze.make_level_generator(game.max_height, game.max_width, walls)
        if name != "Maze":
            level = maze.Level.from_str(maze.level.prefabs[name]).pad_to_shape(game.max_width, game.max_height)
            new_level = lambda key: level  # noqa: E731
        # Its other four actions do nothing.
        params = game.default_params.replace(max_steps_in_episode=max_steps_in_episode)
        return cls.limited(game, spaces.Discrete(3), max_steps_in_episode, params, new_level)

    def init(self, key: Key) -> tuple[State, Info]:
        obs, world = self.game.reset_to_level(raw(key), self.new_level(raw(key)), self.params)
        return strongly_typed(world), Info.of(self._seen(obs), numbers={"is_success": False})

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        no_key = np.zeros(2, np.uint32)  # it draws nothing
        obs, world, reward, _, _ = self.game.step(no_key, state, action, self.params)
        has_won = reward > 0  # only the goal pays
        return strongly_typed(world, state), Info.of(self._seen(obs), reward, has_won, numbers={"is_success": has_won})

    def _seen(self, obs: Any) -> dict[str, jax.Array]:
        return {"direction": jax.nn.one_hot(obs.agent_dir, 4, dtype=np.uint8), "image": obs.image}


def _imported(extra: str, module: str = "") -> ModuleType:
    with redirect_stdout(sys.stderr):  # some print as they load, and standard output is for results
        import_extra((module or extra).partition(".")[0], extra)
        return import_extra(module or extra, extra)


def _endings(step: Any) -> tuple[jax.Array, jax.Array]:
    """Returns whether a step terminated and whether it was truncated.

    As in dm_env, a last step with a discount has only been truncated.
    """
    is_terminal = (step.discount == 0).all()
    return step.last() & is_terminal, step.last() & ~is_terminal


def _plain(obs: Any) -> Any:
    """Returns an observation with dicts in place of named tuples and dataclasses."""
    fields = obs._asdict() if hasattr(obs, "_asdict") else obs if hasattr(obs, "items") else None
    return strongly_typed(obs) if fields is None else {name: _plain(part) for name, part in fields.items()}
