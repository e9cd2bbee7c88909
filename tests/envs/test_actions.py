"""Actions that are vectors, as each adapter hands them to an environment."""

import gymnasium
import jax
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from jaxcade import envs, texts
from jaxcade.controls import Controls
from jaxcade.envs.actions import actions_for
from tests.control_toys import Reach

LARGEST = np.finfo(np.float32).max


@pytest.mark.parametrize(
    ("low", "high", "is_bounded", "expected"),
    [
        (2, 6, True, [2, 2, 4, 6, 6]),
        (3, 3, True, [3] * 5),
        (-np.inf, np.inf, False, [-5, -1, 0, 1, 5]),
        (-LARGEST, LARGEST, False, [-5, -1, 0, 1, 5]),
        (10, np.inf, False, [10, 10, 11, 12, 16]),
        (-np.inf, 0, False, [-6, -2, -1, 0, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*Box")
def test_a_number_is_put_within_any_bounds(low, high, is_bounded, expected):
    actions, numbers = actions_for(spaces.Box(low, high, (1,))), np.float32([[-5], [-1], [0], [1], [5]])
    assert actions.controls == Controls((), (is_bounded,))
    assert actions[numbers][:, 0].tolist() == jax.jit(actions.__getitem__)(numbers)[:, 0].tolist() == expected


class Echo(Reach):
    action_space = spaces.Dict(
        a=spaces.Box(0, 10, (2, 1), np.float64),
        b=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
        c=spaces.Box(-2, 2, ()),
    )

    def reward(self, action):
        Echo.got = action
        return 0


@pytest.mark.parametrize("game", [lambda: Echo, lambda: SyncVectorEnv([Echo])])
def test_a_mixed_action_arrives_as_its_space_defines_it(game):
    env = envs.make(game())
    assert env.spec.controls == Controls((3, 2, 2), (True,) * 3)
    env.reset()
    env.step([[0, 1, 0, -1, 0.5, 0.25]])
    assert jax.tree.map(lambda part: part.tolist(), Echo.got) == {"a": [[0], [7.5]], "b": (-1, [1, 0]), "c": 0.5}


@pytest.mark.parametrize("action", [[[3, 0, 0, 0, 0, 0]], [[0.5, 0, 0, 0, 0, 0]], [0], [[0] * 5]])
def test_a_vector_that_is_no_action_is_refused(action):
    env = envs.make(Echo)
    env.reset()
    with pytest.raises(ValueError, match="expected 1 vectors of 3 branches"):
        env.step(action)


def test_a_finite_space_is_listed_unless_it_is_too_large_or_factored():
    assert len(actions_for(spaces.MultiDiscrete([8] * 4)).codes) == 4096
    assert actions_for(spaces.MultiDiscrete([8] * 5)).controls == Controls((8,) * 5)
    assert actions_for(spaces.MultiBinary(2), factored=True).controls == Controls((2, 2))
    assert actions_for(spaces.Discrete(3), factored=True).codes == (0, 1, 2)


def test_ales_continuous_actions_play():
    env = envs.make("gym:ale_py:ALE/Pong-v5", env_args={"continuous": True, "obs_type": "grayscale"})
    assert env.spec.controls == Controls((), (True,) * 3)
    frames = {}
    for angle in 0, 1:
        env.reseed(0)
        env.reset()
        frames[angle] = [env.step([[1, angle, -1]]) for _ in range(30)][-1].observation
    assert (frames[0] != frames[1]).any()


def test_text_in_an_observation_is_read_unless_it_is_left_out():
    space = spaces.Dict(x=Reach.observation_space, hint=spaces.Text(5))

    def build():
        return gymnasium.wrappers.TransformObservation(Reach(), lambda x: {"x": x, "hint": "go"}, space)

    for game in build, SyncVectorEnv([build]):
        assert texts.decode(texts.texts_in(envs.make(game).reset())["hint"]) == ["go"]
        env = envs.make(game, text=False)
        assert env.reset().keys() == env.step([[0, 0]]).observation.keys() == {"x"}
