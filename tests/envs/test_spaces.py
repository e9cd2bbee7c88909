"""A space means the same through every adapter."""

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxcade
from jaxcade import envs
from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.envs.functional.base import static
from jaxcade.envs.observations.spaces import leaves, map_leaves, pick
from jaxcade.handlers import HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester
from tests.toys import Sampler

pytestmark = pytest.mark.brief


def box(*shape, high=255, dtype=np.uint8, low=0):
    return spaces.Box(low, high, shape, dtype)


def floats(*shape, low=-np.inf, high=np.inf):
    return box(*shape, low=low, high=high, dtype=np.float32)


class Slides(Sampler):
    """Shows the given observations in turn. Its reward spells out the action that it got."""

    def __init__(self, observation_space, action_space, slides):
        super().__init__(observation_space, action_space)
        self.slides = slides

    def reset(self, *, seed=None, options=None):
        self.shown = 0
        return self.slides[0], {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.shown += 1
        return self.slides[self.shown % len(self.slides)], float(spelled(self.action_space, action)), False, False, {}


class JaxSlides(JaxEnv):
    game: Slides = static()
    observation_space = property(lambda self: self.game.observation_space)
    action_space = property(lambda self: self.game.action_space)

    def init(self, key):
        return jnp.int32(0), Info.of(self.slide(0))

    def step(self, shown, action):
        return shown + 1, Info.of(self.slide(shown + 1), spelled(self.action_space, action))

    def slide(self, shown):
        def part(path, _):
            return jnp.asarray(np.array([pick(each, path) for each in self.game.slides]))[shown % len(self.game.slides)]

        return map_leaves(part, self.observation_space)


def spelled(space, action):
    digits = [digit for path, _ in leaves(space) for digit in pick(action, path).reshape(-1) * 1]
    return sum(10**place * (digit + 3.0) for place, digit in enumerate(digits))


def adapters(*arguments, **options):
    def game():
        return Slides(*arguments)

    vector = SyncVectorEnv([game] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    return [envs.make(each, 2, **options) for each in (game, vector, JaxSlides(game()))]


SHAPES = [(), (3,), (4, 4), (7, 9), (150, 140), (300, 20), (3, 9, 8), (9, 8, 3), (4, 4, 16), (2, 3, 6, 6), (2, 6, 6, 3)]
SHAPES += [(1, 135, 135), (2, 2, 5, 5, 3)]
KINDS = [(0, 1, np.uint8), (0, 255, np.uint8), (0, 1, bool), (0, 1, np.float32), (-5, 5, np.float64), (0, 9, np.int64)]
discrete = st.builds(spaces.Discrete, st.integers(2, 3), start=st.integers(-2, 2)) | st.sampled_from(
    [spaces.MultiDiscrete([2, 3], start=[1, -1]), spaces.MultiDiscrete([[2], [2]]), spaces.MultiBinary(2)]
)
arrays = st.builds(
    lambda shape, kind: spaces.Box(*kind[:2], shape, kind[2]), st.sampled_from(SHAPES), st.sampled_from(KINDS)
)


def nested(parts):
    pairs = st.tuples(parts, parts)
    return parts | pairs.map(spaces.Tuple) | pairs.map(lambda two: spaces.Dict(a=two[0], b=spaces.Dict(c=two[1])))


def one_cell_changes(space, rng):
    """The lowest and the highest observation, and then each with one cell of one part at its other end."""

    def ends(leaf):
        if isinstance(leaf, spaces.Box):
            return leaf.low, leaf.high
        if isinstance(leaf, spaces.MultiBinary):
            return np.zeros(leaf.shape, leaf.dtype), np.ones(leaf.shape, leaf.dtype)
        return np.asarray(leaf.start), np.asarray(leaf.start + getattr(leaf, "nvec", getattr(leaf, "n", 0)) - 1)

    def observation(end, changed=None):
        def part(path, leaf):
            array, other = ends(leaf)[end].copy(), ends(leaf)[1 - end]
            if path == changed:
                cell = rng.integers(array.size)
                array.flat[cell] = other.flat[cell]
            return array

        return map_leaves(part, space)

    return [observation(end, path) for end in (0, 1) for path in [None, *(path for path, _ in leaves(space))]]


@pytest.mark.slow
@settings(max_examples=40)
@given(nested(arrays | discrete), nested(discrete | st.just(box(2, low=-1, high=0, dtype=np.int64))))
def test_nothing_seen_is_lost_and_each_action_arrives_as_its_space_defines_it(seen, actions):
    slides = one_cell_changes(seen, np.random.default_rng(0))
    actions.seed(0)
    members = {spelled(actions, actions.sample()) for _ in range(600)}
    results = []
    for env in adapters(seen, actions, slides):
        env.reset()
        count = len(env.spec.actions)
        steps = [env.step(np.full(2, index % count)) for index in range(max(count, len(slides)))]
        assert {step.reward[1] for step in steps} == members and len(members) == count
        frames = [np.concatenate([part[1].ravel() for part in jax.tree.leaves(step.successor)]) for step in steps]
        frames = np.roll(frames[: len(slides)], 1, 0).reshape(2, len(slides) // 2, -1).astype(float)
        assert (abs(frames[:, 1:] - frames[:, :1]).max(-1) > 0.01).all()
        results.append((env.spec.observation, frames, [step.reward[0] for step in steps]))
    for spec, frames, rewards in results[1:]:
        assert (spec, rewards) == (results[0][0], results[0][2])
        np.testing.assert_allclose(frames, results[0][1], atol=1e-4)


@pytest.mark.parametrize(
    ("space", "shape"),
    [
        (box(4, 3, 64, 64), (64, 64, 12)),
        (box(4, 1, 84, 84), (84, 84, 4)),
        (box(4, 84, 84, 3), (84, 84, 12)),
        (box(84, 84, 3, 4), (84, 84, 12)),
        (box(12, 64, 48), (64, 48, 12)),
        (box(4, 4, 16, high=1), (4, 4, 16)),
        (box(3, 3, 9, high=1), (3, 3, 9)),
        (box(6, 7, 3, high=1), (6, 7, 3)),
        (box(16, 4, 4, high=1), (4, 4, 16)),
        (box(17, 19, 19, high=1), (19, 19, 17)),
        (box(10, 20, 12, high=1), (10, 20, 12)),
        (floats(4, 4), (16,)),
        (floats(4, 10, 6), (240,)),
        (floats(4, 300, 60), (72_000,)),
        (floats(400, 100, low=-1, high=1), (40_000,)),
        (box(500, 80, high=10**6, dtype=np.int32), (40_000,)),
        (floats(60, 80, low=0, high=10), (60, 80)),
        (floats(8, 17), (136,)),
        (box(4, 128), (512,)),
        (floats(500, 40), (20_000,)),
        (floats(500, 40, low=0, high=1), (20_000,)),
        (floats(4, 500, 40), (80_000,)),
        (floats(10, 5, low=0, high=1), (10, 5)),
        (floats(84, 84), (84, 84)),
    ],
    ids=str,
)
def test_a_shape_is_read_as_it_is_usually_meant(space, shape):
    assert envs.make(Sampler(space)).spec.observation.shape == shape


def test_a_stack_of_pictures_stays_whole_with_the_stack_as_channels():
    game = gymnasium.wrappers.FrameStackObservation(Sampler(box(3, 64, 64)), 4)
    env = envs.make(game)
    env.reset()
    frame = env.step(np.zeros(1, int)).successor[0]
    np.testing.assert_array_equal(frame[..., 9:], np.moveaxis(game.obs_queue[3], 0, -1))
    np.testing.assert_array_equal(frame[..., :3], np.moveaxis(game.obs_queue[0], 0, -1))


def test_a_faint_mark_outlasts_shrinking():
    slide = np.zeros((400, 400), np.uint8)
    slide[7, 9] = 1
    for env in adapters(box(400, 400), spaces.Discrete(2), [slide]):
        assert np.argwhere(env.reset()[0]).tolist() == [[1, 1], [1, 2]]


def test_a_layout_settles_what_a_shape_leaves_open():
    space = spaces.Dict(board=box(4, 4, 4), table=floats(40, 40))
    slide = {"board": np.arange(64, dtype=np.uint8).reshape(4, 4, 4), "table": np.zeros((40, 40), np.float32)}
    for env in adapters(space, spaces.Discrete(2), [slide], layout="board=CHW, table=vector"):
        seen = env.reset()
        assert seen["board"][0, 0, 0].tolist() == [0, 16, 32, 48] and seen["table"].shape == (2, 1600)
    for layout, message in ("hwcc", r"fits no array.*board \(4, 4, 4\)"), ("eye=hw", "fits no"), ("xy", "a layout is"):
        with pytest.raises(ValueError, match=message):
            envs.make(Sampler(space), layout=layout)
    with pytest.raises(ValueError, match="not for ale:pong"):
        envs.make("pong", layout="hw")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("space", "layout"), [(box(4, 4, 4), "chw"), (box(4, 4, 16), "version-1"), (box(150, 150), None)], ids=str
)
def test_weights_keep_the_reading_that_they_were_trained_with(space, layout, tmp_path):
    actions, slides = spaces.Dict(fire=spaces.MultiBinary(2), move=spaces.Discrete(3, start=-1)), [space.sample()]
    made = [adapters(space, actions, slides, layout=each) for each in (layout, None, None)]
    for trained, *later in zip(*made, strict=True):
        learner = DQNLearner.for_env(trained, frame_stack=1, hidden_units=8)
        learner.save(path := tmp_path / "weights")
        frame = trained.reset()
        HostLoop(later[0], learner)
        DQNLearner.for_env(later[1], load=path)
        for env in later:
            np.testing.assert_array_equal(env.reset(), frame)
        agent = jaxcade.load(path)
        np.testing.assert_allclose(agent.values(slides[0]), learner.cnn.get_output(frame[:1, None])[0], atol=1e-4)
        assert actions.contains(agent.predict(slides[0])[0])


def test_old_weights_are_evaluated_as_they_read_and_leave_the_environment_as_it_was():
    def board():
        return Sampler(box(4, 4, 16))

    old, env = envs.make(board, layout="version-1"), envs.make(board)
    assert (old.spec.observation.shape, old.spec.layout) == ((4, 16, 4), None)
    assert evaluate(env, DQNTester(1, 2, DQNLearner.for_env(old, hidden_units=8).cnn), 1).scores == [6]
    assert env.spec.observation.shape == (4, 4, 16)
