"""Hindsight replay (Andrychowicz and others, 2017): each game is stored again, as if it had aimed at what it reached.

The copies go into the replay as the games of further environments. So any replay takes them, and its stacks, n-step
returns and priorities need know nothing of goals.
"""

from collections import deque
from typing import Any

import jax
import numpy as np

from jaxcade.envs.gym.goals import ACHIEVED, DESIRED, Goals
from jaxcade.envs.spec import warn_once
from jaxcade.handlers.rollout import Rollout
from jaxcade.networks.types import Tree

_MISFITS_BEFORE_A_WARNING = 3
"""Rounding alone may put a rare step on the other side of a goal's threshold."""
_MISFIT = (
    "compute_reward does not give the rewards that the environment pays, so those games are not replayed with "
    "hindsight. A wrapper that changes rewards needs a compute_reward of its own"
)


class Hindsight:
    """This part puts `copies` further columns after each environment's in a rollout, with its last game relabelled."""

    def __init__(self, goals: Goals, copies: int, rng: np.random.Generator) -> None:
        self._goals, self._copies, self._rng = goals, copies, rng
        self._games: dict[int, list[tuple[Rollout, Any]]] = {}
        """This holds each environment's game so far, as steps with their infos."""
        self._waiting: dict[int, deque[list[np.ndarray]]] = {}
        """This holds each environment's relabelled steps, as the leaves of rollouts with a row for each copy."""
        self._ends_at_goal, self._misfits = False, 0

    def widened(self, rollout: Rollout) -> Rollout:
        """Takes the latest step of all environments, and returns it with a relabelled step in each further column."""
        leaves, structure = jax.tree.flatten(rollout._replace(extras=None))
        wide = [part.repeat(1 + self._copies, 1) for part in leaves]
        has_copies = np.zeros(len(rollout.valid[0]), bool)
        for env in range(len(has_copies)):
            if rollout.valid[0, env]:
                self._add(env, jax.tree.unflatten(structure, [part[:, env] for part in leaves]))
            if waiting := self._waiting.get(env):
                has_copies[env], start = True, env * (1 + self._copies) + 1
                for part, rows in zip(wide, waiting.popleft(), strict=True):
                    part[0, start : start + self._copies] = rows
        widened = jax.tree.unflatten(structure, wide)
        is_filled = np.column_stack([np.ones_like(has_copies), *[has_copies] * self._copies]).reshape(1, -1)
        flags = "valid", "first", "terminated", "truncated"
        return widened._replace(**{name: getattr(widened, name) & is_filled for name in flags})

    def _add(self, env: int, step: Rollout) -> None:
        if step.first[0]:
            self._games[env] = []
        if env not in self._games:  # its start came before a restored state
            return
        self._games[env].append((step, self._goals.latest_infos[env] if self._goals.latest_infos else {}))
        if step.terminated[0] or step.truncated[0]:
            steps, infos = zip(*self._games.pop(env), strict=True)
            if copies := self._relabelled(Rollout.join(steps), infos):
                leaves = jax.tree.leaves(jax.tree.map(lambda *each: np.stack(each, 1), *copies))
                self._waiting.setdefault(env, deque()).extend([part[t] for part in leaves] for t in range(len(steps)))

    def _relabelled(self, game: Rollout, infos: tuple[Any, ...]) -> list[Rollout]:
        """Returns the copies of a game, or none if the environment's rules do not explain what it paid."""
        goals = self._goals
        achieved = goals.parts[ACHIEVED].inverse(game.successor[ACHIEVED])
        desired = goals.parts[DESIRED].inverse(game.observation[DESIRED])
        paid, most = (np.array(list(map(goals.reward, achieved, each, infos))) for each in (desired, achieved))
        if not np.allclose(paid, game.reward, 1e-3, 1e-4 * np.abs(paid).max()):
            self._misfits += 1
            if self._misfits == _MISFITS_BEFORE_A_WARNING:
                warn_once(_MISFIT)
            return []
        if len(successes := np.flatnonzero(paid >= most)):
            self._ends_at_goal = bool(game.terminated[successes[0]])

        def endings(aims: np.ndarray, rewards: np.ndarray) -> np.ndarray:
            """Asks the environment, or else goes by whether its real games have ended at their goals."""
            said = list(map(goals.terminated, achieved, aims, infos))
            return (rewards >= most) & self._ends_at_goal if None in said else np.array(said)

        ends_anyway, copies = game.terminated & ~endings(desired, paid), []
        for _ in range(self._copies):
            sources = self._future_steps(len(achieved))
            aims = achieved[sources]
            rewards = np.array(list(map(goals.reward, achieved, aims, infos)), game.reward.dtype)
            terminated = ends_anyway | endings(aims, rewards)
            copies.append(
                _aimed(game, goals.parts[DESIRED](aims), rewards, terminated, sources == np.arange(len(aims)))
            )
        return copies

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
