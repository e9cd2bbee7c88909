import copy
import pickle
import sys
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv

from jaxcade import envs
from jaxcade.envs import functional
from jaxcade.envs.observations.screens import crop_early, crop_legacy, shrink
from jaxcade.experiments.agent import Agent, load
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNTester, PolicyTester, PPOLearner, PQNLearner
from tests import jax_toys
from tests.every_learner import exhaustive_but
from tests.toys import CueRecall, Sampler, TinyBody

pytestmark = pytest.mark.filterwarnings("error:this agent remembers")

DATA = Path(__file__).parents[1] / "data"
VECTOR = spaces.Box(-1, 1, (3,), np.float64)


def image(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def untrained(env, learner=PQNLearner, **settings):
    return learner.for_env(env, seed=0, **{"network": "mlp", "hidden_units": 16, "frame_stack": 1} | settings).cnn


def saved(cnn, folder, **description):
    """`description` changes what the file says of its environment; None leaves a field out."""
    cnn.environment = {k: v for k, v in (cnn.environment | description).items() if v or k not in description}
    cnn.save(folder / "weights.safetensors")
    return folder


def evaluated(env, cnn):
    """The first copy's observations, outputs and actions in the library's own evaluation."""
    tester = DQNTester(1, cnn.outputNum, cnn, 0) if hasattr(cnn, "as_cnn") else None
    tester = tester or PolicyTester(1, cnn.outputNum, cnn, greedy=True)
    steps, act = [], tester.act

    def watched(memory, observation, first):
        actions, memory = act(memory, observation, first)
        steps.append((tester.latest_outputs[0], actions[0]))
        return actions, memory

    tester.act = watched
    evaluate(env, tester, episodes=2)
    return steps


class Diary(gymnasium.Wrapper):
    """Notes each observation that was acted on, whether it began an episode, and the action."""

    def __init__(self, env):
        super().__init__(env)
        self.entries = []

    def reset(self, **options):
        observation, info = super().reset(**options)
        self.latest = copy.deepcopy(observation), True
        return observation, info

    def step(self, action):
        self.entries.append((*self.latest, action))
        observation, *rest = super().step(action)
        self.latest = copy.deepcopy(observation), False
        return observation, *rest


def check_it_plays_as_evaluated(agent, game, cnn):
    diary, state = Diary(game), None
    steps = evaluated(envs.make(diary), cnn)
    for (observation, first, sent), (outputs, _) in zip(diary.entries, steps, strict=True):
        if not agent.is_policy:
            np.testing.assert_allclose(agent.values(observation, state, first), outputs, atol=1e-6)
        action, state = agent.predict(observation, state, first)
        assert game.action_space.contains(action) and np.array_equal(action, sent)


# Spaces


@pytest.mark.slow
@pytest.mark.brief
@pytest.mark.parametrize(
    ("observation", "action"),
    [
        (spaces.Box(-1, 1, (), np.float64), spaces.Discrete(3, start=-1)),
        (spaces.Discrete(5, start=2), spaces.MultiDiscrete([3, 2], start=[1, -4])),
        (spaces.MultiDiscrete([3, 4], start=[1, 0]), None),
        (spaces.MultiBinary(4), None),
        (image(3, 12, 10), None),
        (image(2, 6, 6, 3), None),
        (image(200, 150, 3), None),
        (spaces.Tuple([spaces.Discrete(3), spaces.Dict(eye=image(6, 6), place=VECTOR)]), None),
    ],
    ids=str,
)
def test_a_saved_agent_sees_and_acts_as_in_evaluation(tmp_path, observation, action):
    game = Sampler(observation, action)
    cnn = untrained(envs.make(game), frame_stack=2)
    agent = load(saved(cnn, tmp_path))
    check_it_plays_as_evaluated(agent, game, cnn)

    vector = SyncVectorEnv([lambda: Sampler(observation, action)] * 3)
    batch, _ = vector.reset()
    singles = list(gymnasium.vector.utils.iterate(vector.observation_space, batch))
    assert vector.action_space.contains(agent.predict(batch)[0])
    np.testing.assert_allclose(agent.values(batch), [agent.values(each, None, True) for each in singles], atol=1e-6)


@pytest.mark.brief
@pytest.mark.parametrize(
    ("learner", "settings"),
    [(DQNLearner, {"frame_stack": 3}), (PQNLearner, {"torso": "plain-lstm"}), (PPOLearner, {"torso": "plain-lstm"})],
)
def test_memory_works_as_in_evaluation(learner, settings):
    game = Sampler(VECTOR, spaces.Discrete(9))
    cnn = untrained(envs.make(game), learner, **settings)
    check_it_plays_as_evaluated(Agent(cnn), game, cnn)


class Script(functional.JaxEnv):
    """The same six observations in each episode. It declares a wrong shape and type, as some suites do."""

    observation_space = spaces.Dict(
        cue=spaces.Discrete(6, start=1),
        rest=spaces.Tuple([spaces.Box(0, 9, (), np.float32), spaces.MultiDiscrete([6, 7]), image(4)]),
    )
    action_space = spaces.Discrete(5)

    def init(self, key):
        return jnp.int32(0), functional.Info.of(self.observe(jnp.int32(0)))

    def step(self, state, action):
        return state + 1, functional.Info.of(self.observe(state + 1), terminated=state == 5)

    def observe(self, t):
        return {"cue": t + 1, "rest": (t * 1.5, jnp.array([5 - t, t]), jnp.full((2, 2), 100 + t / 7))}


@pytest.mark.brief
@pytest.mark.parametrize("normalize", [False, True])
def test_an_agent_from_a_jax_environment_sees_as_in_evaluation(tmp_path, normalize):
    env = envs.make(Script(), normalize=normalize)
    env.reset()
    for _ in range(9):
        env.step([0])
    cnn = untrained(env, frame_stack=2)
    agent, state = load(saved(cnn, tmp_path)), None
    for t, (outputs, index) in enumerate(evaluated(env, cnn)):
        observation, first = Script().observe(t % 6), t % 6 == 0
        np.testing.assert_allclose(agent.values(observation, state, first), outputs, atol=1e-5)
        action, state = agent.predict(observation, state, first)
        assert action == index


@pytest.mark.brief
@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (VECTOR, np.zeros(4), r"takes float64 of shape \(3,\), or a batch .* got shape \(4,\)"),
        (VECTOR, np.zeros((0, 3)), r"got shape \(0, 3\)"),
        (VECTOR, (np.zeros(3), {}), "got a tuple of 2"),
        (VECTOR, np.full(3, np.nan), "got NaN"),
        (image(6, 6), np.full((6, 6), 0.5), "which are not uint8"),
        (spaces.Discrete(5), -1, r"values from -1 to -1 for Discrete\(5\)"),
        (spaces.Tuple([spaces.Discrete(2)] * 2), [(0, 1), (1, 1)], "got a list of 2"),
        (spaces.Dict(a=VECTOR, b=VECTOR), {"a": np.zeros(3)}, r"got a dict with the keys \['a'\]"),
        (spaces.Dict(a=VECTOR, b=VECTOR), {"a": np.zeros(3), "b": np.zeros((2, 3))}, "different batch sizes"),
    ],
)
def test_a_wrong_observation_is_told_what_was_expected(space, observation, message):
    with pytest.raises(ValueError, match=message):
        Agent(untrained(envs.make(Sampler(space)))).predict(observation)


# State


@pytest.fixture(scope="module")
def mindful():
    return untrained(envs.make(Sampler(VECTOR)), frame_stack=2, torso="plain-lstm")


@pytest.mark.brief
def test_episode_start_clears_only_its_own_environment(mindful):
    agent, (before, now) = Agent(mindful), np.random.randn(2, 2, 3)
    _, state = agent.predict(before)
    mixed, fresh, kept = agent.values(now, state, [True, False]), agent.values(now), agent.values(now, state)
    np.testing.assert_array_equal(mixed, [fresh[0], kept[1]])
    assert not np.allclose(fresh, kept)


@pytest.mark.brief
@pytest.mark.parametrize("method", ["predict", "values", "features"])
def test_a_loop_that_drops_the_state_is_warned(mindful, method):
    ask = getattr(Agent(mindful), method)
    for episode_start in True, True, None:
        ask(np.zeros(3), episode_start=episode_start)
    with pytest.warns(UserWarning, match="Pass the state back") as caught:
        ask(np.zeros(3))
    assert caught[0].filename == __file__


@pytest.mark.brief
def test_a_state_or_flags_for_other_environments_are_refused(mindful):
    agent = Agent(mindful)
    _, state = agent.predict(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="not this agent's for a batch of 1"):
        agent.predict(np.zeros(3), state)
    with pytest.raises(ValueError, match="one flag or 2"):
        agent.predict(np.zeros((2, 3)), state, [True] * 3)
    with pytest.raises(TypeError, match="what predict last returned"):
        agent.predict(np.zeros(3), True)


@pytest.mark.brief
def test_nothing_is_compiled_after_the_first_call(mindful, caplog):
    agent = Agent(mindful)
    _, state = agent.predict(np.zeros(3))
    with jax.log_compiles():
        _, state = agent.predict([1, 0, 0], state, True)
        _, state = agent.predict(np.ones((1, 3), np.float32), state, np.zeros(1), deterministic=False)
    assert "Compiling" not in caplog.text


# Sampling


@pytest.mark.brief
def test_a_policy_is_sampled_by_its_probabilities_and_its_seed():
    cnn = untrained(envs.make(Sampler(VECTOR, spaces.Discrete(3))), PPOLearner)
    variables = cnn.get_variables()
    variables["params"]["policy"]["bias"] = np.log([0.1, 0.6, 0.3], dtype=np.float32)
    variables["params"]["policy"]["kernel"] *= 0
    cnn.restart_from(variables)
    batch = np.zeros((4000, 3))
    first, again, other = (Agent(cnn, seed=seed).predict(batch, deterministic=False)[0] for seed in (0, 0, 1))
    np.testing.assert_allclose(np.bincount(first) / 4000, [0.1, 0.6, 0.3], atol=0.03)
    assert (first == again).all() and (first != other).any()
    agent = Agent(cnn)
    assert agent.predict(batch[0]) == (1, None)
    assert (agent.values(batch).shape, agent.features(batch).shape) == ((4000,), (4000, 16))


@pytest.mark.brief
def test_action_values_explore_by_epsilon():
    agent, batch = load(DATA / "run-v1", epsilon=0.2, seed=0), np.zeros((4000, 4))
    differs = agent.predict(batch, deterministic=False)[0] != agent.predict(batch)[0]
    assert differs.mean() == pytest.approx(0.1, abs=0.02)


# Files


NO_TRAINED_VALUES = {"run-v1-a3c-warm-up", "run-v1-bc"}
NO_TRAINED_VALUES |= {f"weights-v7-{torso}" for torso in ("attention", "gru", "lstm", "mingru")}


@pytest.mark.slow
@pytest.mark.brief
@pytest.mark.filterwarnings("ignore:this agent takes observations as")
@pytest.mark.parametrize(
    "source", [*sorted(DATA.glob("run-*")), *sorted(DATA.glob("*.safetensors"))], ids=lambda p: p.stem
)
def test_every_released_file_plays(source):
    agent = load(source)
    observation = 0 if "FrozenLake" in agent.spec.id else agent.spec.blank()
    action, state = agent.predict(observation)
    if source.stem.endswith("sac"):
        assert abs(action[0]) <= 2  # Pendulum's torque
    else:
        assert 0 <= action < len(agent.spec.actions)
        assert agent.cnn.has_values == (source.stem not in NO_TRAINED_VALUES)
        assert not agent.cnn.has_values or np.isfinite(agent.values(observation, state)).all()
    if source.stem.endswith(("mappo", "psro")):
        with pytest.raises(ValueError, match="several networks"):
            agent.features(observation, state)
    else:
        assert agent.features(observation, state).ndim == 1


@pytest.mark.brief
@pytest.mark.filterwarnings("error:this agent takes observations as")
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Blackjack-v1"])
def test_an_older_file_finds_its_spaces_by_a_registered_id(tmp_path, name):
    cnn = untrained(envs.make(f"gym:{name}"))
    check_it_plays_as_evaluated(load(saved(cnn, tmp_path, spaces=None)), gymnasium.make(name), cnn)


@pytest.mark.brief
def test_an_older_file_with_no_id_warns_until_it_is_given_the_environment(tmp_path):
    game = Sampler(spaces.Discrete(5, start=2), spaces.Discrete(3, start=7))
    cnn = untrained(envs.make(game))
    saved(cnn, tmp_path, spaces=None)
    with pytest.warns(UserWarning, match="actions below 3"), pytest.raises(ValueError, match="env="):
        load(tmp_path).predict(3)
    for env in game, SyncVectorEnv([lambda: game]):
        check_it_plays_as_evaluated(load(tmp_path, env=env), game, cnn)
    with pytest.raises(ValueError, match=r"cannot be made of Discrete\(6\)"):
        load(tmp_path, env=Sampler(spaces.Discrete(6), spaces.Discrete(3)))
    with pytest.raises(ValueError, match="for 3 actions, and the environment has 2"):
        load(tmp_path, env=Sampler(spaces.Discrete(5)))


@pytest.mark.brief
def test_an_older_file_takes_a_jax_environment(tmp_path):
    cnn, observation = untrained(envs.make(jax_toys.CueRecall())), {"cue": 3, "asks": 1.0}
    expected = Agent(cnn).values(observation)
    agent = load(saved(cnn, tmp_path, spaces=None), env=jax_toys.CueRecall())
    np.testing.assert_array_equal(agent.values(observation), expected)


@pytest.mark.brief
@pytest.mark.parametrize("env_id", ["gym:lurker:Lurker-v0", "gym:Lurker-v0"])
def test_a_file_never_imports_the_module_that_it_names(tmp_path, monkeypatch, env_id):
    (tmp_path / "lurker.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    entry = gymnasium.envs.registration.EnvSpec("Lurker-v0", "lurker:Lurker")
    monkeypatch.setitem(gymnasium.registry, entry.id, entry)
    with pytest.warns(UserWarning, match="env="):
        load(saved(untrained(envs.make(Sampler(VECTOR))), tmp_path, spaces=None, id=env_id))
    assert "lurker" not in sys.modules


@pytest.mark.brief
def test_a_users_network_must_be_named(tmp_path):
    saved(untrained(envs.make(Sampler(VECTOR)), network=TinyBody), tmp_path)
    with pytest.raises(ValueError, match="may not import code"):
        load(tmp_path)
    assert load(tmp_path, network=TinyBody).features(np.zeros(3)).shape == (8,)


# Atari


@pytest.fixture(scope="module")
def pictures():
    """Four successive ones from Pong, in colour and in the emulator's grey."""
    with gymnasium.make("ale_py:ALE/Pong-v5") as env:
        env.reset(seed=0)
        both = [(env.step(2)[0], env.unwrapped.ale.getScreenGrayscale()) for _ in range(24)]
    return [np.stack(each) for each in zip(*both[-4:], strict=True)]


def last_values(agent, observations):
    state = None
    for observation in observations[:-1]:
        _, state = agent.predict(observation, state)
    return agent.values(observations[-1], state)


def test_every_form_of_an_atari_observation_gives_the_same_values(pictures):
    agent, frames = load("pretrained:pong"), shrink(pictures[1], (84, 84))
    expected = DQNTester(4, 6, "pretrained:pong").cnn.get_output(frames[None])
    stacks = [frames], [np.moveaxis(frames, 0, -1)]
    for observations in frames, frames[..., None], *stacks:
        np.testing.assert_allclose(last_values(agent, observations), expected[0], atol=1e-5)
        batches = [np.stack([each] * 2) for each in observations]
        np.testing.assert_allclose(last_values(agent, batches), expected.repeat(2, 0), atol=1e-5)


def test_one_picture_of_the_console_cannot_stand_for_two(pictures):
    for picture in pictures[0][0], pictures[1][0]:
        with pytest.raises(ValueError, match="AtariFrames"):
            load("pretrained:pong").predict(picture)
    with pytest.raises(ValueError, match="frameskip=1"):
        envs.AtariFrames(gymnasium.make("ale_py:ALE/Pong-v5"))


def test_our_wrapper_shows_the_frames_of_training():
    ours = envs.make("seaquest", protocol=envs.AtariProtocol(sticky=0, noop_max=0))
    wrapped = envs.AtariFrames(gymnasium.make("ale_py:ALE/Seaquest-v5", frameskip=1, repeat_action_probability=0))
    ours.reset(), wrapped.reset(seed=0)
    for action in np.random.default_rng(0).integers(18, size=100):
        difference = ours.step([action]).observation[0].astype(int) - wrapped.step(action)[0]
        assert np.abs(difference).max() <= 1  # the emulator rounds in its own way


def test_four_frames_are_one_stack_unless_there_are_four_games():
    agent, frames = load("pretrained:pong"), np.zeros((4, 84, 84), np.uint8)
    for _ in range(3):  # a stack needs no state, so there is no warning
        action, state = agent.predict(frames)
        assert (action.shape, state) == ((), None)
    actions, state = agent.predict(frames, episode_start=[True] * 4)
    assert actions.shape == agent.predict(frames, state)[0].shape == (4,)
    games = SyncVectorEnv([lambda: Sampler(image(84, 84), spaces.Discrete(6))] * 4)
    assert load("pretrained:pong", env=games).predict(frames)[0].shape == (4,)


def test_other_atari_observations_and_action_sets_are_refused():
    for observation in np.zeros((64, 64), np.uint8), np.full((84, 84), 0.5), (np.zeros((84, 84), np.uint8), {}):
        with pytest.raises(ValueError, match=r"takes an Atari picture of bytes, \(210, 160, 3\)"):
            load("pretrained:pong").predict(observation)
    with pytest.raises(ValueError, match="for 6 actions, and the environment has 18"):
        load("pretrained:pong", env=gymnasium.make("ale_py:ALE/Pong-v5", full_action_space=True))


@pytest.mark.parametrize(("features", "crop"), [(2592, crop_legacy), (2304, crop_early)])
def test_legacy_weights_see_their_own_screen(tmp_path, pictures, features, crop):
    shapes = [(16, 4, 8, 8), (16,), (32, 16, 4, 4), (32,), (features, 256), (256,), (256, 6), (6,)]
    (file := tmp_path / "old.pkl").write_bytes(pickle.dumps([np.random.normal(0, 0.05, each) for each in shapes], 3))
    agent, (colour, grey) = load(file), pictures
    expected = DQNTester(4, 6, file).cnn.get_output(crop(grey)[None])[0]
    np.testing.assert_allclose(last_values(agent, colour if crop is crop_legacy else [colour]), expected, rtol=1e-4)
    with pytest.raises(ValueError, match="these weights know"):
        agent.predict(crop(grey[0]))


def points(agent, env, steps):
    (observation, _), state, rewards = env.reset(seed=0), None, []
    for _ in range(steps):
        action, state = agent.predict(observation, state)
        observation, reward, *_ = env.step(action)
        rewards.append(reward)
    return sum(rewards)


def test_the_pretrained_agent_leads_on_gymnasiums_pong():
    env = gymnasium.make("ale_py:ALE/Pong-v5", repeat_action_probability=0, frameskip=1)
    assert points(load("pretrained:pong"), envs.AtariFrames(env), 800) >= 3


LEAST_POINTS = {"breakout": 10, "seaquest": 300, "boxing": 10, "kangaroo": 800, "freeway": 6}


@pytest.mark.parametrize("game", exhaustive_but(["breakout"], LEAST_POINTS))
def test_the_other_pretrained_agents_score_with_no_random_action(game):
    agent, env, state, score = load(f"pretrained:{game}"), envs.make(game), None, 0
    observation = env.reset()
    for _ in range(600):
        action, state = agent.predict(observation, state)
        step = env.step(action)
        observation, score = step.observation, score + step.reward.sum()
    assert score >= LEAST_POINTS[game]


def test_the_pretrained_agent_leads_under_gymnasiums_preprocessing():
    pytest.importorskip("cv2", reason="AtariPreprocessing needs OpenCV: make test-sb3")
    env = gymnasium.make("ale_py:ALE/Pong-v5", repeat_action_probability=0, frameskip=1)
    assert points(load("pretrained:pong"), gymnasium.wrappers.AtariPreprocessing(env), 800) >= 3


# Stable-Baselines3


@pytest.mark.parametrize(
    ("game", "steps", "settings", "good"),
    [
        (lambda: gymnasium.make("CartPole-v1"), 40_000, {}, 200),  # random play scores 22
        (CueRecall, 30_000, {"network": "mlp", "frame_stack": 11}, 0.9),  # without memory, 0.25
        (CueRecall, 30_000, {"network": "mlp", "frame_stack": 1, "torso": "gru"}, 0.9),
    ],
    ids=["CartPole", "stacking", "recurrent"],
)
def test_stable_baselines_evaluate_policy_drives_an_agent(tmp_path, game, steps, settings, good):
    sb3 = pytest.importorskip("stable_baselines3.common", reason="needs Stable-Baselines3: make test-sb3")
    env = envs.make(game, 16)
    learner = PPOLearner.for_env(env, seed=0, **settings)
    for _ in HostLoop(env, learner).run(steps):
        pass
    agent, games = load(saved(learner.cnn, tmp_path)), sb3.vec_env.DummyVecEnv([game] * 3)
    games.seed(0)
    assert sb3.evaluation.evaluate_policy(agent, games, n_eval_episodes=30, warn=False)[0] >= good


@pytest.mark.brief
@pytest.mark.parametrize("algorithm", ["bc", "grpo", "sac", "evolve"])
def test_weights_whose_values_were_never_trained_give_none(algorithm, tmp_path):
    learner_class(algorithm).for_env(envs.make("gym:CartPole-v1"), hidden_units=4).save(tmp_path / "weights")
    with pytest.raises(ValueError, match="no values"):
        load(tmp_path / "weights").values(np.zeros(4))


def test_evaluate_takes_an_agent():
    cnn = DQNLearner.for_env(envs.make("gym:CartPole-v1"), hidden_units=4, seed=0).cnn
    as_agent, as_tester = (
        evaluate(envs.make("gym:CartPole-v1", 2), each, 4) for each in (Agent(cnn), DQNTester(1, 2, cnn, 0))
    )
    assert as_agent.scores == as_tester.scores
