import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import envs
from jaxcade.envs.functional import (
    AutoReset,
    EpisodeStatistics,
    FlattenObservation,
    FrameSkip,
    NoopStarts,
    NormalizeObservation,
    StickyActions,
    Truncation,
    Vmap,
    VmapParameters,
)
from tests.jax_toys import Catch, Counter, CueRecall

KEY = jax.random.key(0)


def play(env, actions, key=KEY):
    """The last state, and each step's info, from one compiled scan."""
    return jax.device_get(jax.jit(lambda: jax.lax.scan(env.step, env.init(key)[0], jnp.asarray(actions)))())


@pytest.mark.parametrize("cuts", [False, True])
def test_an_ending_step_keeps_its_reward_its_flags_and_its_last_observation(cuts):
    _, info = play(AutoReset(EpisodeStatistics(Counter(3, cuts))), [0] * 7)
    assert info.reward.tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert (info.truncated if cuts else info.terminated).tolist() == [0, 0, 1, 0, 0, 1, 0]
    assert not (info.terminated if cuts else info.truncated).any()
    assert info.obs[2:4, 1:3].tolist() == [[2, 1], [2, 2]] and info.final.obs[2:4, 1:3].tolist() == [[1, 4], [2, 2]]
    assert info.final.stats.reward[info.ended].tolist() == [6, 6] and info.stats.length.tolist() == [
        1,
        2,
        0,
        1,
        2,
        0,
        1,
    ]
    assert len(set(info.obs[:, 0])) == 1  # a reset keeps the name that init drew


def test_truncation_counts_each_episode_and_keeps_an_inner_cut():
    assert play(AutoReset(Truncation(Counter(9), 2)), [0] * 5)[1].truncated.tolist() == [0, 1, 0, 1, 0]
    assert play(Truncation(Counter(1, True), 5), [0])[1].truncated.all()
    with pytest.raises(ValueError, match="at least 1, not 0"):
        Truncation(Counter(), 0)


def test_vmap_takes_one_key_or_a_batch_typed_or_legacy():
    env, typed = Vmap(AutoReset(Counter()), 2), jax.random.split(KEY, 2)
    forms = [KEY, jax.random.PRNGKey(0), typed, jax.random.key_data(typed)]
    names = [tuple(env.init(key)[1].obs[:, 0].tolist()) for key in forms]
    assert len(set(names)) == 1 and names[0][0] != names[0][1]
    assert env.reset(env.init(KEY)[0], typed)[1].obs[:, 1].tolist() == [2, 2]
    assert env.observation_space.shape == (2, 4) and env.action_space.shape == (2,)


def test_a_wrong_batch_size_names_both_numbers():
    env, three = Vmap(Counter(), 5), jax.random.split(KEY, 3)
    for call in [
        lambda: env.init(three),
        lambda: env.init(jax.random.key_data(three)),
        lambda: env.step(env.init(KEY)[0], jnp.zeros(3, int)),
        lambda: VmapParameters(jax.vmap(Counter)(jnp.arange(3)), 5).init(KEY),
    ]:
        with pytest.raises(ValueError, match=r"batch of 3 \w+, and batch_size is 5"):
            call()
    with pytest.raises(ValueError, match="inside Vmap"):
        AutoReset(env).init(KEY)


def test_copies_may_have_their_own_parameters():
    batch = jax.vmap(Counter)(jnp.array([2, 3]))
    _, info = play(VmapParameters(AutoReset(batch), 2), np.zeros((6, 2), int))
    assert info.terminated.T.tolist() == [[0, 1, 0, 1, 0, 1], [0, 0, 1, 0, 0, 1]]
    env = envs.make(VmapParameters(batch, 2))
    env.reset()
    assert [env.step([0, 0]).terminated.tolist() for _ in range(3)] == [[0, 0], [1, 0], [0, 1]]


def test_normalisation_matches_numpy_outlives_a_reset_and_can_be_frozen():
    inner, actions = Vmap(AutoReset(Counter(3)), 4), np.random.randint(3, size=(8, 4))
    env = NormalizeObservation(inner)
    state, info = play(env, actions)
    inner_key = jax.random.split(KEY)[0]
    raw = play(inner, actions, inner_key)[1]
    seen = np.concatenate([inner.init(inner_key)[1].obs, *raw.obs], dtype=float)
    np.testing.assert_allclose([state.own.mean, state.own.variance], [seen.mean(0), seen.var(0)], rtol=1e-4)
    np.testing.assert_allclose(info.final.obs[-1], (raw.final.obs[-1] - seen.mean(0)) / seen.std(0), atol=1e-4)
    assert env.reset(state, KEY)[0].own.count == 40
    later = env.step(env.reset(env.freeze(state), KEY)[0], actions[0])[0].own
    assert later.count == 36 and (later.mean == state.own.mean).all() and (later.variance == state.own.variance).all()


def test_flattening_makes_discrete_parts_one_hot():
    env = FlattenObservation(AutoReset(CueRecall()))
    _, info = play(env, [0] * 5)
    assert info.obs[-1].tolist() == info.final.obs[-1].tolist() == [1, 0, 0, 0, 0, 1]
    assert env.observation_space.contains(info.obs[-1])


def test_flattening_makes_each_entry_of_a_multi_discrete_one_hot():
    class Dials(Counter):
        observation_space = spaces.MultiDiscrete([3, 4], start=[0, 1])

    env = FlattenObservation(Dials())
    assert env.observe(jnp.array([2, 2])).tolist() == [0, 0, 1, 0, 1, 0, 0]
    assert env.observation_space.shape == (7,)


def test_frame_skip_sums_rewards_and_stops_at_the_end():
    _, info = play(FrameSkip(Counter(6), 4), [0, 0])
    assert info.reward.tolist() == [10, 11] and info.obs[:, 2].tolist() == [5, 7] and info.terminated.tolist() == [0, 1]


def test_sticky_actions_repeat_with_their_chance():
    actions = np.arange(1, 4001)
    played = play(StickyActions(Counter(10**6), 0.25), actions)[1].obs[:, 3]
    stuck = played != actions
    assert 0.22 < stuck.mean() < 0.28 and (played[1:] == played[:-1])[stuck[1:]].all()


@pytest.mark.parametrize(("length", "steps"), [(100, range(1, 7)), (3, range(1, 4))])
def test_noop_starts_vary_earn_nothing_and_never_end_a_game(length, steps):
    info = jax.jit(Vmap(NoopStarts(Counter(length), 5), 100).init)(KEY)[1]
    assert set(info.obs[:, 2].tolist()) == set(steps) and not info.reward.any() and not info.ended.any()


def test_the_host_face_is_seeded_and_its_state_restores():
    env, twin = envs.make(Catch(), 8), envs.make(Catch(), 8, seed=1)
    first = env.reset()
    assert (first != twin.reset()).any() and (first != env.reset()).any() and env.render().shape == (7, 7, 3)
    twin.set_state(env.get_state())
    for actions in np.random.randint(3, size=(8, 8)):
        jax.tree.map(np.testing.assert_array_equal, env.step(actions), twin.step(actions))


def test_a_restored_environment_shows_no_observation_from_before():
    class Unpainted(Catch):
        def render(self, state):
            return None

    used, fresh = envs.make(Unpainted()), envs.make(Unpainted())
    used.reset()
    for env in used, fresh:
        env.set_state(used.get_state())
        with pytest.raises(RuntimeError, match="step it before rendering"):
            env.render()


class Steering(Counter):
    action_space = spaces.Sequence(spaces.Discrete(2))


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (Steering(), {}, "no learner can give"),
        (Truncation(AutoReset(Counter()), 5), {}, "AutoReset is out of place"),
        (Vmap(Counter(), 3), {"num_envs": 2}, "num_envs is 2.* is 3"),
        ("jax:tests.jax_toys:Nothing", {}, "cannot import"),
        ("jax:math:pi", {}, "expected a JaxEnv"),
        ("jax:tests.jax_toys:Catch", {"sticky": 0.1}, "for Atari"),
        ("pong", {"normalize": True}, "for Gymnasium and JAX environments"),
    ],
)
def test_mistakes_are_named(env, options, message):
    with pytest.raises(ValueError, match=message):
        envs.make(env, **options)
