"""Carries the rewards of a game of several agents past a user's wrappers, so that they still make the score."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax.ad_checkpoint import checkpoint_name

from jaxcade.envs.actions import actions_for
from jaxcade.envs.functional.base import Key, State, static
from jaxcade.envs.multi.base import MultiAgentEnv, Turn
from jaxcade.envs.spec import Seats
from jaxcade.envs.transparent import Transparent


class Points(Transparent, MultiAgentEnv):
    """This wrapper reports what a JAX game has paid in a step as `turn.points`."""

    env: MultiAgentEnv
    label: str = static()
    """The label marks each of this wrapper's steps in a traced program."""

    def init(self, key: Key) -> tuple[State, Turn]:
        return self._noted(*self.env.init(key))

    def step(self, state: State, actions: Any) -> tuple[State, Turn]:
        return self._noted(*self.env.step(state, actions))

    def _noted(self, state: State, turn: Turn) -> tuple[State, Turn]:
        points = turn.reward if turn.points is None else turn.points
        return state, turn.replace(points=checkpoint_name(points, self.label))

    @property
    def seats(self) -> Seats:
        return self.env.seats

    @property
    def observation_space(self) -> spaces.Space:
        return self.env.observation_space

    @property
    def action_space(self) -> spaces.Space:
        return self.env.action_space

    def render(self, state: State) -> jax.Array | None:
        return self.env.render(state)


def keeping_score(wrap: Callable[[MultiAgentEnv], MultiAgentEnv], env: MultiAgentEnv) -> MultiAgentEnv:
    """Wraps a JAX game so that its own rewards still make the score.

    Of a wrapper that takes several steps at once, only the reward covers them all.
    """
    label = f"points {id(env)}"
    wrapped = wrap(Points(env, label))
    actions, state = actions_for(wrapped.action_space), jax.eval_shape(wrapped.init, np.zeros(2, np.uint32))[0]
    program = jax.make_jaxpr(wrapped.step)(state, actions[jnp.array([actions.first] * wrapped.seats.count)])
    return wrapped if sum(each.params.get("name") == label for each in program.eqns) == 1 else wrap(env)


class ZooScorekeeper:
    """A scorekeeper adds up what a PettingZoo game pays each agent, as PettingZoo's own loop would."""

    def __init__(self) -> None:
        self.scores: Counter[Any] = Counter()

    def watching(self, env: Any) -> Any:
        """Patches a game so that its rewards are counted.

        It returns the game itself, as other libraries' wrappers go by its class.
        """
        reset, step = env.reset, env.step

        def counted_reset(*arguments: Any, **options: Any) -> Any:
            self.scores = Counter()
            return reset(*arguments, **options)

        def counted_step(action: Any) -> Any:
            if hasattr(env, "agent_iter"):
                self.scores[env.agent_selection] += env.last(observe=False)[1]
                return step(action)
            self.scores.update((result := step(action))[1])
            return result

        vars(env).update(reset=counted_reset, step=counted_step)
        return env
