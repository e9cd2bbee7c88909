import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import envs
from jaxcade.envs.functional import AutoReset, Info, JaxEnv, PooledInit, StateInjection, Vmap, inject

pytestmark = pytest.mark.brief


class Draw(JaxEnv):
    """It starts at a random number and counts up. Action 1 ends it."""

    observation_space = spaces.Box(0, np.inf, ())
    action_space = spaces.Discrete(2)

    def init(self, key):
        start = jax.random.uniform(key)
        return start, Info.of(start)

    def step(self, state, action):
        return state + 1, Info.of(state + 1, terminated=action == 1)


def test_an_injected_state_is_played_on_and_returned_to():
    env = Vmap(AutoReset(StateInjection(Draw())), 2)
    step = jax.jit(env.step)
    state, info = step(env.init(jax.random.key(0))[0], np.array([1, 1]))
    assert info.obs[0] != info.obs[1] and (info.obs < 1).all()
    state = inject(state, 50.0, Info.of(jnp.float32(50)))
    for actions, seen in ([0, 1], [51, 50]), ([1, 0], [50, 51]):
        state, info = step(state, np.array(actions))
        assert info.obs.tolist() == seen
    with pytest.raises(ValueError, match="no StateInjection"):
        inject(Draw().init(jax.random.key(0))[0], 50.0, info)


def test_ended_games_share_a_fresh_pool_and_an_evaluations_games_do_not():
    env = envs.make(Draw(), 32, wrappers=["jaxcade.envs.functional:PooledInit(pool_size=3)"])
    start = env.reset()
    assert len(np.unique(start)) == 32
    ends = np.arange(32) >= 4
    pools = []
    for count in 1, 2:
        seen = env.step(ends).observation
        np.testing.assert_allclose(seen[~ends], start[~ends] + count, 1e-6)
        pools.append(set(seen[ends].ravel()))
    assert list(map(len, pools)) == [3, 3] and not pools[0] & pools[1]
    assert len(np.unique(env.reset())) == 32
    with pytest.raises(ValueError, match="at least 1"):
        PooledInit(Draw(), 0)
