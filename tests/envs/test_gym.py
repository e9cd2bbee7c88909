import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import envs
from jaxcade.envs import ArraySpec, EnvSpec
from tests.toys import Catch, Counter, Sampler


def image(*shape, dtype=np.uint8):
    return spaces.Box(0, 255, shape, dtype)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Box(-1, 1, (), np.float64), ArraySpec((1,), "float32")),
        (spaces.Discrete(5, start=2), ArraySpec((5,))),
        (spaces.MultiBinary(4), ArraySpec((4,))),
        (image(5, 5, dtype=np.int64), ArraySpec((5, 5), "float32")),
        (image(3, 64, 48), ArraySpec((64, 48, 3))),
        (image(10, 10, 7), ArraySpec((10, 10, 7))),
        (image(4, 20, 20, 3), ArraySpec((20, 20, 12))),
        (image(400, 600, 3), ArraySpec((69, 103, 3))),
        (spaces.Tuple([spaces.Discrete(3), image(8, 8)]), {"0": ArraySpec((3,)), "1": ArraySpec((8, 8))}),
        (spaces.Dict(eye=spaces.Dict(left=image(8, 8))), {"eye.left": ArraySpec((8, 8))}),
    ],
)
def test_any_space_becomes_frames_and_vectors(space, expected):
    env = envs.make(lambda: Sampler(space), 2)
    assert env.spec.observation == expected
    assert EnvSpec.from_json(env.spec.to_json()) == env.spec
    env.reset()
    for _ in range(6):
        successor = env.step(np.zeros(2, int)).successor
    parts = successor.values() if isinstance(successor, dict) else [successor]
    assert [ArraySpec(part.shape[1:], part.dtype.name) for part in parts] == env.spec.parts


@pytest.mark.parametrize(
    ("space", "index", "sent"),
    [(spaces.Discrete(3, start=-1), 0, -1), (spaces.MultiDiscrete([3, 2]), 3, [1, 1])],
)
def test_indices_become_the_environments_own_actions(space, index, sent):
    game = Sampler(image(4), space)
    env = envs.make(game)
    env.reset()
    env.step(np.array([index]))
    np.testing.assert_array_equal(game.received, [sent])


def test_continuous_actions_are_vectors():
    assert str(envs.make("gym:Pendulum-v1").spec.controls) == "1 continuous action"


def test_sequences_as_observations_are_refused():
    with pytest.raises(ValueError, match="not supported"):
        envs.make(Sampler(spaces.Sequence(spaces.Discrete(2))))


def test_a_natively_vectorised_environment_has_filler_after_each_ending():
    env = envs.make(gymnasium.make_vec("CartPole-v1", 3))
    env.reset()
    steps = [env.step(np.zeros(3, int)) for _ in range(40)]
    ended, valid = np.array([step.ended for step in steps]), np.array([step.valid for step in steps])
    assert ended.any()
    np.testing.assert_array_equal(~valid[1:], ended[:-1])


def test_an_environment_that_cannot_draw_shows_its_observation():
    env = envs.make(Catch, render=True)
    env.reset()
    assert env.render().shape == (7, 7, 3)
    assert env.render().max() == 255


def test_the_last_frame_survives_an_environment_that_reuses_its_buffer():
    class Thrifty(Counter):
        buffer = np.zeros(3, np.float32)

        def observe(self):
            self.buffer[:] = super().observe()
            return self.buffer

    env = envs.make(Thrifty(length=1, ending="truncated"))
    env.reset()
    step = env.step(np.zeros(1, int))
    assert (step.successor.tolist(), step.observation.tolist()) == ([[1, 1, 2]], [[1, 2, 1]])


@pytest.mark.parametrize("action", [-1, 99])
def test_an_action_out_of_range_is_refused(action):
    env = envs.make(Catch)
    env.reset()
    with pytest.raises(ValueError, match="action indices below"):
        env.step(np.array([action]))
