"""PettingZoo's environments, parallel or in turns, stepped on the host."""

import functools
import importlib
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from jaxcade import masks
from jaxcade.envs import checks
from jaxcade.envs.actions import actions_for
from jaxcade.envs.base import Step, checked_actions, copy_seeds
from jaxcade.envs.ids import ZOO_MODULE
from jaxcade.envs.multi.base import Turn
from jaxcade.envs.multi.padding import Padding
from jaxcade.envs.multi.points import ZooScorekeeper
from jaxcade.envs.multi.rows import SeatEncoder, outcome
from jaxcade.envs.multi.seated import SeatedEnvironment
from jaxcade.envs.multi.teams import is_cooperative
from jaxcade.envs.names import import_extra
from jaxcade.envs.observations.screens import picture_of
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.options import Options
from jaxcade.envs.spec import ArraySpec, EnvSpec, Observation, Seats, most_steps


class ZooGame:
    """This adapter plays one PettingZoo game, and reports it in the form of `Turn`."""

    def __init__(self, env: Any) -> None:
        if not hasattr(env, "possible_agents"):
            raise ValueError("this game must list every agent that may join it in possible_agents")
        self.env, self._agents = env, list(env.possible_agents)
        own = [env.observation_space(agent) for agent in self._agents]
        self._is_nested = isinstance(own[0], spaces.Dict) and own[0].keys() == {"observation", masks.NAME}
        own = [each["observation"] if self._is_nested else each for each in own]
        self.padding = Padding(own, [env.action_space(agent) for agent in self._agents], np)
        self._blanks = list(map(_blank, own))
        takes_turns, cycles = hasattr(env, "agent_iter"), getattr(getattr(env, "unwrapped", env), "max_cycles", None)
        self.seats = Seats(len(self._agents), takes_turns, is_cooperative(env, takes_turns))
        self.time_limit = cycles and cycles * (len(self._agents) if takes_turns else 1)
        self._has_masks: bool | None = None

    def reset(self, seed: int | None) -> Turn:
        seen, infos = self.env.reset(seed=seed) or ({}, {})  # a game of turns returns nothing
        self._seen, self._steps = dict(zip(self._agents, self._blanks, strict=True)), 0
        self._left, self._joined = set[Any](), set[Any]()
        turn = self._in_turns() if self.seats.takes_turns else self._turn(seen, infos, {}, self.env.agents)
        self._owed = turn.reward  # a start has no step to report it in
        return turn

    def step(self, actions: Any) -> Turn:
        own = {agent: self.padding.action(seat, actions) for seat, agent in enumerate(self._agents)}
        self._steps += 1
        if self.seats.takes_turns:
            self.env.step(own[self.env.agent_selection])
            turn = self._in_turns()
        else:
            seen, rewards, terminated, truncated, infos = self.env.step({each: own[each] for each in self.env.agents})
            self._left |= {agent for agent in terminated if terminated[agent]}
            acting = [agent for agent in self.env.agents if not (terminated.get(agent) or truncated.get(agent))]
            turn = self._turn(seen, infos, rewards, acting)
        turn, self._owed = turn.replace(reward=turn.reward + self._owed), 0
        return turn

    def _in_turns(self) -> Turn:
        """Advances a game of turns to the next agent that can act, and returns that turn.

        An agent is paid as PettingZoo's own loop pays it: by `last`, whenever its turn comes.
        """
        env, rewards, seen, infos = self.env, Counter[Any](), dict[Any, Any](), dict[Any, Any]()
        while env.agents:
            seen |= {agent: env.observe(agent) for agent in env.agents}
            infos |= env.infos
            _, reward, terminated, truncated, _ = env.last(observe=False)
            rewards[env.agent_selection] += reward
            if not (terminated or truncated):
                return self._turn(seen, infos, rewards, [env.agent_selection])
            self._left |= {env.agent_selection} if terminated else set()
            env.step(None)  # how an agent leaves
        return self._turn(seen, infos, rewards, [])

    def _turn(self, seen: Any, infos: Any, rewards: Any, acting: Any) -> Turn:
        if strangers := set(acting).difference(self._agents):
            raise checks.BrokenEnvironment(f"the agent {strangers.pop()!r} has joined, and is not in possible_agents")
        seen = {agent: seen[agent] for agent in self._agents if agent in seen}
        self._joined.update(seen)
        self._left.difference_update(acting)  # it has come back
        if not acting:
            self._left |= set(self._agents) - self._joined
        self._seen |= {agent: seen[agent]["observation"] if self._is_nested else seen[agent] for agent in seen}
        legal = [(seen if self._is_nested else infos).get(agent, {}).get(masks.NAME) for agent in self._agents]
        if self._has_masks is None:
            self._has_masks = any(each is not None for each in legal)
        sizes = [spaces.flatdim(self.env.action_space(agent)) for agent in self._agents] if self._has_masks else []
        legal = [np.ones(size, bool) if each is None else masks.flat(each) for each, size in zip(legal, sizes)]  # noqa: B905
        return Turn.of(
            self.padding.observations(list(self._seen.values())),
            np.array([rewards.get(agent, 0) for agent in self._agents]),
            np.array([agent in acting for agent in self._agents]),
            np.array([agent in self._left for agent in self._agents]),
            not acting or self._steps >= most_steps(self.time_limit),
            self.padding.masks(legal or None),
            self.env.state() if hasattr(self.env, "state_space") else None,
        )


class Zoo(SeatedEnvironment):
    _ending: np.ndarray | None = None

    def __init__(
        self, build: Callable[..., Any], options: Options, copies: int, seed: int, id: str, factored: bool
    ) -> None:
        def new_game(keeper: ZooScorekeeper | None) -> ZooGame:
            watched = (lambda **arguments: keeper.watching(build(**arguments))) if keeper else build
            return ZooGame(options.builder(watched, id)())

        self._keepers = [ZooScorekeeper() if options.wrappers else None for _ in range(copies)]
        self._games, self._seed = list(map(new_game, self._keepers)), seed
        padding, seats, self.time_limit = self._games[0].padding, self._games[0].seats, self._games[0].time_limit
        actions, self.num_envs = actions_for(padding.action_space, id, factored), copies * seats.count
        self.spec = EnvSpec(id, {}, actions.codes, controls=actions.controls, seats=seats)
        self._observe_as(SeatEncoder(Observer(padding.observation_space), actions))
        self._scores = np.full((copies, seats.count), np.nan)
        self.reseed(0)

    def _observe_as(self, rows: SeatEncoder) -> None:
        turn = self._games[0].reset(0)
        seen = jax.tree.map(lambda part: ArraySpec.of(part, 1), rows.observation(turn, turn.acting))
        self.rows, self.spec = rows, replace(self.spec, observation=seen, masks=masks.NAME * bool(masks.mask_of(seen)))

    def reseed(self, branch: int) -> None:
        self._seeds: list[Any] = copy_seeds(self._seed, len(self._games), branch).tolist()

    def start_games(self) -> Observation:
        self._tables, self._seeds = list(map(self._begin, self._games, self._seeds)), [None] * len(self._games)
        return _joined([table[0] for table in self._tables])

    def send(self, actions: np.ndarray) -> None:
        self._actions = checked_actions(self, actions)

    def receive(self) -> Step:
        return self.step_only(np.ones(len(self._games), bool), self._actions)

    def step_only(self, games: np.ndarray, actions: np.ndarray) -> Step:
        step = _joined(list(map(self._move, range(len(games)), games, np.split(actions, len(games)))))
        try:
            checks.check_rewards(step.reward)
            checks.check_finite(step.observation)
        except checks.BrokenEnvironment as error:
            raise checks.BrokenEnvironment(f"{self.spec.id}: {error}") from None
        return step

    def _begin(self, game: ZooGame, seed: int | None) -> tuple[Observation, np.ndarray]:
        """Resets a game, and returns its observation and which seats will have acted after the next step."""
        turn = game.reset(seed)
        return self.rows.observation(turn, turn.acting & False), turn.acting

    def _move(self, index: int, moves: bool, actions: np.ndarray) -> Step:
        game, (seen, has_acted) = self._games[index], self._tables[index]
        if not moves:
            return outcome(Turn.of(seen), seen, seen)
        turn = game.step(self.rows.actions[actions])
        seen = self.rows.observation(turn, has_acted)
        if keeper := self._keepers[index]:
            self._scores[index] = [keeper.scores[agent] for agent in game.env.possible_agents]
        if turn.ended and not index and getattr(game.env, "render_mode", None) == "rgb_array":
            self._ending = self.render()
        self._tables[index] = self._begin(game, None) if turn.ended else (seen, has_acted | turn.acting)
        return outcome(turn, seen, self._tables[index][0])

    def final_scores(self, totals: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(self._scores.ravel()), totals, self._scores.ravel())

    def render(self) -> np.ndarray:
        env = self._games[0].env
        if getattr(env, "render_mode", None) == "rgb_array":
            return np.asarray(env.render())
        return picture_of(self._tables[0][0], self.spec.id)

    def render_ending(self) -> np.ndarray | None:
        return self._ending

    def close(self) -> None:
        for game in self._games:
            game.env.close()


def builder(name: str, render: bool) -> Callable[..., Any]:
    """Returns a function that builds the game with a module's `parallel_env`, or else its `env`."""
    import_extra("pettingzoo", "pettingzoo")
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            module = importlib.import_module(f"pettingzoo.{own[1]}" if (own := ZOO_MODULE.fullmatch(name)) else name)
    except (ImportError, TypeError, ValueError) as error:
        raise ValueError(f"cannot import {name}: {error}. Run from the folder that holds the module.") from error
    if not callable(build := getattr(module, "parallel_env", None) or getattr(module, "env", None)):
        raise ValueError(f"{name} has no function parallel_env or env to build the game")
    return functools.partial(_built, build, render)


def _built(build: Callable[..., Any], render: bool, /, **arguments: Any) -> Any:
    env = build(**arguments)
    if render and "rgb_array" in getattr(env, "metadata", {}).get("render_modes", ()):
        env = build(**arguments | {"render_mode": "rgb_array"})
    return env


def _blank(space: Any) -> Any:
    """Returns what an agent sees before it has joined."""
    return space.start if hasattr(space, "start") else jax.tree.map(lambda part: part[0], create_empty_array(space))


def _joined(each: list[Any]) -> Any:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *each)
