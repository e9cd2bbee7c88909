"""Copies of a JAX game of several agents, for the host loop and the compiled one."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxcade.envs.actions import actions_for
from jaxcade.envs.base import Step
from jaxcade.envs.functional.base import Key, State, is_typed, next_key, raw, strongly_typed, widened
from jaxcade.envs.functional.games import Arrays, Endings
from jaxcade.envs.functional.host import JaxEnvironment
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.multi.rows import SeatEncoder, outcome
from jaxcade.envs.multi.seated import SeatedEnvironment
from jaxcade.envs.observations.spaces import Observer
from jaxcade.envs.spec import ArraySpec, EnvSpec, Observation, most_steps
from jaxcade.masks import mask_of
from jaxcade.trees import select_rows


class GameState(NamedTuple):
    """This is the state of one game in progress."""

    state: State
    turn: Turn
    has_acted: Any
    scores: Any
    length: Any
    key: Key


class SeatedGames:
    """This class runs copies of a JAX game of several agents, with the same interface as `Games`."""

    observer = None
    wants_values = normalizes = offers_masks = False
    number_names = ()

    def __init__(self, env: MultiAgentEnv, copies: int, rows: SeatEncoder) -> None:
        self.env, self.copies, self.rows, self.num_envs = env, copies, rows, copies * env.seats.count
        self.time_limit = getattr(env, "time_limit", None)
        self._start = jax.eval_shape(self._widened_start, np.zeros(2, np.uint32))
        self.has_points = self._start[1].points is not None
        table = jax.eval_shape(self._begin, np.zeros(2, np.uint32))
        self._shapes, self._structure = jax.tree.flatten(table)
        self.observation = jax.tree.map(lambda part: ArraySpec.of(part, 1), jax.eval_shape(self._observation, table))
        self.masks = mask_of(self.observation) is not None
        self.init, self.step, self.render = jax.jit(self._init), jax.jit(self._step), jax.jit(self._render)
        self.render_after = jax.jit(self._render_after)

    def reset(self, arrays: Arrays, key: Key) -> tuple[Arrays, Observation]:
        return self.init(key)

    def _init(self, key: Key) -> tuple[Arrays, Observation]:
        tables = jax.vmap(self._begin)(jax.random.split(key, self.copies))
        return _packed(tables), _as_rows(jax.vmap(self._observation)(tables))

    def _step(
        self, arrays: Arrays, actions: Any, values: None = None, only: Any = None
    ) -> tuple[Arrays, Step, Endings]:
        before, actions = self._unpacked(arrays), actions.reshape(self.copies, -1, *actions.shape[1:])
        tables, step, endings = jax.vmap(self._move)(before, actions)
        if only is None:
            return _packed(tables), _as_rows(step), _as_rows(endings)
        seen = jax.vmap(self._observation)(before)
        still = jax.tree.map(jnp.zeros_like, step)._replace(observation=seen, successor=seen)
        return select_rows(only, _packed(tables), arrays), _as_rows(select_rows(only, step, still)), _as_rows(endings)

    def _widened_start(self, key: Key) -> tuple[State, Turn]:
        result, seats, actions = self.env.init(key), self.env.seats.count, self.rows.actions
        if not (isinstance(result, tuple) and isinstance(result[-1], Turn)):
            raise ValueError(f"the init of {type(self.env).__name__} must return (state, Turn.of(obs, ...))")
        if result[-1].acting.shape != (seats,):
            raise ValueError(f"this game has {seats} seats, and gives {len(result[-1].acting)} observations")
        return widened(result, lambda start: self.env.step(start[0], actions[jnp.array([actions.first] * seats)]))

    def _begin(self, key: Key) -> GameState:
        own, later = jax.random.split(key)
        state, turn = strongly_typed(self.env.init(own), self._start)
        blanks = jnp.zeros_like(turn.acting), jnp.zeros_like(turn.reward), jnp.int32(0)
        return GameState(state, turn.replace(points=None), *blanks, raw(later))

    def _move(self, table: GameState, actions: Any) -> tuple[GameState, Step, Endings]:
        state, turn = strongly_typed(self.env.step(table.state, self.rows.actions[actions]), self._start)
        length, has_acted = table.length + 1, table.has_acted | table.turn.acting
        points = turn.points if self.has_points else turn.reward
        turn = turn.replace(truncated=turn.truncated | (length >= most_steps(self.time_limit)), points=None)
        after = GameState(state, turn, has_acted, table.scores + points, length, next_key(table.key))
        table = jax.lax.cond(turn.ended, lambda: self._begin(table.key), lambda: after)
        endings = Endings(after.scores, jnp.full(turn.reward.shape, length), {})
        return table, outcome(turn, self._observation(after), self._observation(table)), endings

    def _observation(self, table: GameState) -> Observation:
        return self.rows.observation(table.turn, table.has_acted)

    def _render(self, arrays: Arrays) -> jax.Array | None:
        return self.env.render(self._first_state(arrays))

    def _render_after(self, arrays: Arrays, actions: Any) -> jax.Array | None:
        """Returns the first game's picture after some actions, with no restart."""
        own = self.rows.actions[actions[: self.env.seats.count]]
        return self.env.render(self.env.step(self._first_state(arrays), own)[0])

    def _first_state(self, arrays: Arrays) -> State:
        return jax.tree.map(lambda part: part[0], self._unpacked(arrays).state)

    def _unpacked(self, arrays: Arrays) -> GameState:
        pairs = zip(arrays, self._shapes, strict=True)
        leaves = [jax.random.wrap_key_data(x) if is_typed(like) else x.astype(like.dtype) for x, like in pairs]
        return jax.tree.unflatten(self._structure, leaves)


def seated_games(env: MultiAgentEnv, copies: int, factored: bool) -> SeatedGames:
    if not isinstance(env, MultiAgentEnv):
        raise ValueError(f"expected a MultiAgentEnv, not a {type(env).__name__}")
    rows = SeatEncoder(Observer(env.observation_space, is_jax=True), actions_for(env.action_space, factored=factored))
    return SeatedGames(env, copies, rows)


class JaxSeats(JaxEnvironment, SeatedEnvironment):
    games: Any

    def __init__(self, games: Any, id: str, seed: int) -> None:
        self.rows, actions = games.rows, games.rows.actions
        super().__init__(games, EnvSpec(id, {}, actions.codes, controls=actions.controls, seats=games.env.seats), seed)

    def send(self, actions: np.ndarray) -> None:
        super().send(actions)
        self._last_move = self.state, actions

    def render_ending(self) -> np.ndarray | None:
        return jax.device_get(self.games.render_after(*self._last_move))

    def step_only(self, games: np.ndarray, actions: np.ndarray) -> Step:
        self._last_move = self.state, actions
        self._next_state, self._step, self._endings = self.games.step(self.state, actions, None, games)
        return self.receive()

    def _observe_as(self, rows: SeatEncoder) -> None:
        self.rows = rows
        self._play(SeatedGames(self.games.env, self.games.copies, rows))  # type: ignore[arg-type]


def _packed(tables: GameState) -> Arrays:
    return list(map(raw, jax.tree.leaves(tables)))


def _as_rows(tree: Any) -> Any:
    return jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), tree)
