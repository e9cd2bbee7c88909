"""Hindsight replay (Andrychowicz and others, 2017): each game is stored again, as if it had aimed at what it reached.

The copies go into the replay as the games of further environments. So any replay takes them, and its stacks, n-step
returns and priorities need know nothing of goals.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxcade.envs.gym.goals import ACHIEVED, DESIRED, Goals
from jaxcade.envs.spec import warn_once
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.types import Tree

_RECENT_GAMES = 64
_MISFITS_BEFORE_A_WARNING = 3
"""Rounding alone may put a rare step on the other side of a goal's threshold."""
_MISFIT = (
    "compute_reward does not give the rewards that the environment pays, so those games are not replayed with "
    "hindsight. A wrapper that changes rewards needs a compute_reward of its own"
)


class _Game(NamedTuple):
    """A game is a rollout of one environment with the axis of time alone, and what relabelling needs to know of it."""

    steps: Rollout
    infos: Sequence[Any]
    achieved: np.ndarray
    best_rewards: np.ndarray
    """These are what each step would have paid with its own result as the goal."""
    ends_anyway: Tree
    """This marks an ending that has nothing to do with the goal."""


class Hindsight:
    """This part puts `copies` further columns after each environment's in a rollout, and plays past games in them."""

    def __init__(self, goals: Goals, copies: int, rng: np.random.Generator) -> None:
        self._goals, self._copies, self._rng = goals, copies, rng
        self._open: dict[int, list[tuple[Rollout, Any]]] = {}
        """This holds each environment's game so far, as steps with their infos."""
        self._new: deque[_Game] = deque(maxlen=_RECENT_GAMES)
        self._recent: deque[_Game] = deque(maxlen=_RECENT_GAMES)
        self._playing: dict[int, deque[list[np.ndarray]]] = {}
        """This holds the steps still to come in each environment's columns, as leaves with a row for each copy."""
        self._ends_at_goal, self._misfits = False, 0

    def widened(self, rollout: Rollout) -> Rollout:
        """Takes the latest step of all environments, and returns it with a relabelled step in each further column."""
        leaves, structure = jax.tree.flatten(rollout._replace(extras=None))
        wide = [part.repeat(1 + self._copies, 1) for part in leaves]
        has_copies = np.zeros(len(rollout.valid[0]), bool)
        for env in np.flatnonzero(rollout.valid[0]).tolist():
            self._add(env, jax.tree.unflatten(structure, [part[:, env] for part in leaves]))
            if not self._playing.get(env) and self._recent:
                self._playing[env] = self._relabelled(self._next_game())
            if playing := self._playing.get(env):
                has_copies[env], start = True, env * (1 + self._copies) + 1
                for part, rows in zip(wide, playing.popleft(), strict=True):
                    part[0, start : start + self._copies] = rows
        widened = jax.tree.unflatten(structure, wide)
        is_filled = np.column_stack([np.ones_like(has_copies), *[has_copies] * self._copies]).reshape(1, -1)
        flags = "valid", "first", "terminated", "truncated"
        return widened._replace(**{name: getattr(widened, name) & is_filled for name in flags})

    def _add(self, env: int, step: Rollout) -> None:
        if step.first[0]:
            self._open[env] = []
        if env not in self._open:  # its start came before a restored state
            return
        self._open[env].append((step, self._goals.latest_infos[env] if self._goals.latest_infos else {}))
        if step.terminated[0] or step.truncated[0]:
            steps, infos = zip(*self._open.pop(env), strict=True)
            if game := self._examined(Rollout.join(steps), infos):
                self._new.append(game)
                self._recent.append(game)

    def _examined(self, steps: Rollout, infos: Sequence[Any]) -> _Game | None:
        """Returns the game, unless it achieved nothing or the environment's rules do not explain what it paid."""
        parts = self._goals.parts
        start, achieved = (parts[ACHIEVED].inverse(each[ACHIEVED]) for each in (steps.observation, steps.successor))
        desired = parts[DESIRED].inverse(steps.observation[DESIRED])
        paid, best, for_staying = (
            np.array(list(map(self._goals.reward, achieved, aims, infos)))
            for aims in (desired, achieved, start[:1].repeat(len(infos), 0))
        )
        if not np.allclose(paid, steps.reward, 1e-3, 1e-4 * np.abs(paid).max()):
            self._misfits += 1
            if self._misfits == _MISFITS_BEFORE_A_WARNING:
                warn_once(_MISFIT)
            return None
        if len(successes := np.flatnonzero(paid >= best)):
            self._ends_at_goal = bool(steps.terminated[successes[0]])
        game = _Game(steps, infos, achieved, best, np.zeros(len(infos), bool))
        game = game._replace(ends_anyway=steps.terminated & ~self._endings(game, desired, paid))
        return None if (for_staying >= best).all() else game

    def _endings(self, game: _Game, aims: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        """Asks the environment where a game would end, or else goes by whether real games end at their goals."""
        said = list(map(self._goals.terminated, game.achieved, aims, game.infos))
        at_goal = (rewards >= game.best_rewards) & self._ends_at_goal if None in said else np.array(said)
        return at_goal | game.ends_anyway

    def _next_game(self) -> _Game:
        return self._new.popleft() if self._new else self._recent[int(self._rng.integers(len(self._recent)))]

    def _relabelled(self, game: _Game) -> deque[list[np.ndarray]]:
        copies, times = [], np.arange(len(game.infos))
        for _ in range(self._copies):
            aims = game.achieved[sources := self._future_steps(len(times))]
            rewards = np.array(list(map(self._goals.reward, game.achieved, aims, game.infos)), game.steps.reward.dtype)
            outcomes = rewards, self._endings(game, aims, rewards), sources == times
            copies.append(_aimed(game.steps, self._goals.parts[DESIRED](aims), *outcomes))
        leaves = jax.tree.leaves(jax.tree.map(lambda *each: np.stack(each, 1), *copies))
        return deque([part[time] for part in leaves] for time in times)

    def _future_steps(self, length: int) -> np.ndarray:
        """Returns, for each step, the one whose result becomes its goal: any from itself on, with equal chances.

        The steps up to that one share the goal, so that returns of several steps can run through them.
        """
        sources: list[int] = []
        while len(sources) < length:
            source = int(self._rng.integers(len(sources), length))
            sources += [source] * (source + 1 - len(sources))
        return np.array(sources)


def _aimed(game: Rollout, aims: Tree, rewards: np.ndarray, terminated: Tree, is_last: np.ndarray) -> Rollout:
    """Returns a game with other goals. It is cut into a game for each, at the steps that are the last with theirs."""
    return game._replace(
        observation=game.observation | {DESIRED: aims},
        successor=game.successor | {DESIRED: aims},
        reward=rewards,
        terminated=terminated,
        truncated=is_last & ~terminated,
        first=np.append(True, (is_last | terminated)[:-1]),
    )
