"""Carries a JAX game's own rewards past a user's wrappers, so that they still make the score."""

from collections.abc import Callable

import jax
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from jaxcade.envs.functional.base import Info, JaxEnv, Key, State, Wrapper, any_action, layers_of, static
from jaxcade.envs.transparent import Transparent


class Points(Transparent, Wrapper):
    """This wrapper reports what the game has paid as `info.points`."""

    label: str = static()
    """The label marks each of this wrapper's steps in a traced program."""
    from_reward: bool = static(default=False)

    def init(self, key: Key) -> tuple[State, Info]:
        return self._noted(*self.env.init(key))

    def reset(self, state: State, key: Key) -> tuple[State, Info]:
        return self._noted(*self.env.reset(state, key))

    def step(self, state: State, action: jax.Array) -> tuple[State, Info]:
        return self._noted(*self.env.step(state, action))

    def _noted(self, state: State, info: Info) -> tuple[State, Info]:
        points = info.reward if info.points is None or self.from_reward else info.points
        return state, info.replace(points=checkpoint_name(points, self.label))


def keeping_score(wrap: Callable[[JaxEnv], JaxEnv], env: JaxEnv) -> JaxEnv:
    """Wraps the environment so that its own rewards still make the score.

    Of a wrapper that takes several steps at once, only the reward covers them all.
    """
    label = f"points {len(list(layers_of(env)))}"
    wrapped = wrap(Points(env, label))
    if type(wrapped).__module__.startswith("jaxcade."):  # ours change no score
        return wrap(env)
    state = jax.eval_shape(wrapped.init, np.zeros(2, np.uint32))[0]
    program = jax.make_jaxpr(wrapped.step)(state, any_action(wrapped))
    steps_once = sum(each.params.get("name") == label for each in program.eqns) == 1
    return wrapped if steps_once else Points(wrap(env), label, from_reward=True)
