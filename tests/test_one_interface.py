"""Training, `eval`, `predict`, `for_env(load=)`, a recording and its clone all meet an environment in the same way."""

import copy
import functools

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import jaxcade
from jaxcade import envs
from jaxcade.envs.functional import Wrapper
from jaxcade.envs.observations.wrapper_statistics import decoded
from jaxcade.envs.options import Options
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.handlers import AsyncLoop, CompiledLoop, HostLoop, OfflineLoop, Recorder, StateFolder, evaluate
from jaxcade.learners import AsyncA3CLearner, BCLearner, PolicyTester, PPOLearner
from jaxcade.networks.files.loading import open_weights
from tests import jax_toys

pytestmark = pytest.mark.brief
STEPS = 6
NORMALIZE, CENTRED = "gymnasium.wrappers:NormalizeObservation", "tests.test_one_interface:Centred"
STACK = "gymnasium.wrappers:FrameStackObservation(stack_size=2)"
FAR = spaces.Box(100, 110, (3,))
SMALL = {"network": "mlp", "hidden_units": 8, "warmup_steps": 8, "rollout_steps": 8, "epochs": 1, "frame_stack": 2}


class Script(gymnasium.Env):
    """Shows the same samples in each game, and notes the actions that it is sent."""

    def __init__(self, observation_space, action_space, has_masks, sent):
        self.observation_space, self.action_space = copy.deepcopy(observation_space), action_space
        self.has_masks, self.sent = has_masks and isinstance(action_space, spaces.Discrete), sent

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        self.steps = 0
        return self.show()

    def step(self, action):
        self.sent.append(action)
        self.steps += 1
        observation, info = self.show()
        return observation, float(self.steps), self.steps == STEPS, False, info

    def show(self):
        mask = {"action_mask": np.arange(self.action_space.n) % 2 == self.steps % 2} if self.has_masks else {}
        return self.observation_space.sample(), mask


class Centred(gymnasium.ObservationWrapper):
    """A user's own wrapper that learns a statistic."""

    def __init__(self, env):
        super().__init__(env)
        self.mean, self.count = 0, 0
        self.observation_space = spaces.Box(-np.inf, np.inf, env.observation_space.shape)

    def observation(self, observation):
        self.count += 1
        self.mean = self.mean + (observation - self.mean) / self.count
        return np.float32(observation - self.mean)


def nested(leaves):
    return leaves | st.tuples(leaves, leaves).map(spaces.Tuple) | st.builds(spaces.Dict, z=leaves, a=leaves)


FINITE = [spaces.Discrete(4, start=-1), spaces.MultiDiscrete([2, 3], start=[1, 0]), spaces.MultiBinary(2)]
ARRAYS = [FAR, spaces.Box(0, 255, (3, 8, 6), np.uint8), spaces.Box(-5, 5, (2, 3), np.float64)]
CONTROLS = [spaces.Box(0, 100, (2,)), spaces.Box(-3, np.inf, (1,))]
VIEWS = st.tuples(nested(st.sampled_from(ARRAYS + FINITE)), st.just(())) | st.tuples(
    st.sampled_from(ARRAYS), st.sampled_from([(NORMALIZE,), (CENTRED,), (STACK, NORMALIZE), (NORMALIZE, STACK)])
)


def assert_close(first, second):
    jax.tree.map(functools.partial(np.testing.assert_allclose, atol=2e-3), first, second)


class Watched(PolicyTester):
    def prepare(self, spec, num_envs):
        self.inputs = []
        return super().prepare(spec, num_envs)

    def act(self, memory, observation, first):
        self.inputs.append(jax.tree.map(lambda part: part[0], observation))
        return super().act(memory, observation, first)


def inputs_in(env, cnn):
    evaluate(env, player := Watched(1, cnn.action_form, cnn, greedy=True), 1)
    return jax.tree.map(lambda *steps: np.stack(steps), *player.inputs)


@pytest.mark.slow
@settings(max_examples=6, phases=[Phase.explicit, Phase.generate])
@given(VIEWS, nested(st.sampled_from(FINITE + CONTROLS)), st.booleans(), st.booleans())
@example((FAR, (NORMALIZE,)), FINITE[0], False, True)
@example((FAR, (CENTRED,)), CONTROLS[0], True, False)
@example((spaces.Dict(z=ARRAYS[1], a=spaces.Tuple(FINITE)), ()), spaces.Dict(z=CONTROLS[0], a=FINITE[1]), True, False)
def test_every_path_sees_the_same_inputs_and_sends_the_same_actions(tmp_path_factory, view, action, normalize, masks):
    (observation, wrappers), folder, sent = view, tmp_path_factory.mktemp("paths"), []
    game, weights = functools.partial(Script, observation, action, masks, sent), folder / "weights"
    make = functools.partial(envs.make, game, wrappers=wrappers, normalize=normalize)

    def sent_by(play):
        sent.clear()
        return play(), list(sent)

    env = make(2)
    list(HostLoop(env, learner := PPOLearner.for_env(env, **SMALL)).run(64))
    learner.save(weights)
    inputs, actions = sent_by(lambda: inputs_in(env, learner.cnn))
    actions = actions[::2]

    scorer = Scorer(cnn := open_weights(weights), game, 1, 0, options=Options.of((), wrappers))
    with Recorder(folder / "games", scorer.spec) as recorder:
        assert_close(sent_by(lambda: scorer.score(cnn, 1, 0, greedy=True, record=recorder.add))[1], actions)

    loaded = PPOLearner.for_env(fresh := make(), load=weights, **SMALL)
    assert_close(sent_by(lambda: inputs_in(fresh, loaded.cnn)), (inputs, actions))

    own = Options.of((), wrappers).builder(game, "the game")()
    agent, state, shown = jaxcade.load(weights, env=own), None, [own.reset()]
    for expected in actions:
        chosen, state = agent.predict(shown[-1][0], state, action_masks=shown[-1][1].get("action_mask"))
        assert_close(chosen, expected)
        shown.append(own.step(chosen)[::4])

    clone = BCLearner.for_env(fresh := make(), network="mlp", hidden_units=8, frame_stack=1)
    OfflineLoop(fresh, clone, folder / "games")
    assert_close(jax.tree.map(lambda part: part[:, 0], clone.exp_handler.stacks_at(np.arange(STEPS))), inputs)
    assert_close(inputs_in(fresh, clone.cnn), inputs)
    assert_close([agent._actions[each] for each in clone.exp_handler.actions[:STEPS]], actions)

    stored = pytest.importorskip("minari").MinariDataset(folder / "games/data")
    batches = (gymnasium.vector.utils.batch_space(each, STEPS) for each in (own.observation_space, action))
    games = [list(iterate(*each)) for each in zip(batches, (stored[0].observations, stored[0].actions), strict=True)]
    assert_close(games[1], actions)
    if not normalize or all(np.abs(part).max() < 10 for part in jax.tree.leaves(inputs)):  # where that cuts them off
        assert_close(games[0], [each for each, _ in shown])
    assert stored.action_space == action


def trained(*wrappers, **options):
    env = envs.make(lambda: Script(FAR, spaces.Discrete(9), False, []), 2, wrappers=wrappers, **options)
    list(HostLoop(env, learner := PPOLearner.for_env(env, **SMALL | {"frame_stack": 1})).run(64))
    return env, learner


def test_predict_takes_raw_observations_where_gymnasiums_normalizer_was_outermost():
    cnn, game = trained(NORMALIZE)[1].cnn, Script(FAR, spaces.Discrete(9), False, [])
    wrapped = gymnasium.wrappers.NormalizeObservation(game)
    assert_close(jaxcade.Agent(cnn).values(game.reset()[0]), jaxcade.Agent(cnn, env=wrapped).values(wrapped.reset()[0]))
    with pytest.raises(ValueError, match="env="):
        jaxcade.Agent(trained(NORMALIZE, STACK)[1].cnn).predict(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="NormalizeObservation, and need it too"):
        evaluate(envs.make(game), PolicyTester(1, 9, cnn))


def mean_in(cnn, name):
    return decoded(cnn.environment["wrapper_statistics"][name])


def test_wrappers_go_on_from_a_saved_state(tmp_path):
    env, learner = trained(CENTRED)
    with StateFolder(tmp_path) as states:
        states.save(loop=HostLoop(env, learner))
        fresh = envs.make(lambda: Script(FAR, spaces.Discrete(9), False, []), 2, wrappers=[CENTRED])
        states.restore(loop=HostLoop(fresh, PPOLearner.for_env(fresh, **SMALL)))
    assert 0.5 < np.abs(fresh.reset()).max() < 10  # a new wrapper would show 0


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["ppo", "a3c"])
def test_statistics_come_from_other_processes(algorithm):
    with envs.make("gym:MountainCar-v0", 2, wrappers=[NORMALIZE], processes=algorithm == "ppo") as env:
        if algorithm == "ppo":
            list(HostLoop(env, learner := PPOLearner.for_env(env, **SMALL)).run(800))
        else:
            list(AsyncLoop(env, learner := AsyncA3CLearner.for_env(env, hidden_units=8, warmup_steps=8), 1).run(800))
    assert mean_in(learner.cnn, "NormalizeObservation.obs_rms.count") > 300
    assert -0.7 < mean_in(learner.cnn, "NormalizeObservation.obs_rms.mean")[0] < -0.3


class Clock(Wrapper):
    """Reports how many steps it has ever taken."""

    def init(self, key):
        return self.aged(*self.env.init(key), jnp.float32(0))

    def reset(self, state, key):
        return self.aged(*self.env.reset(state[0], key), state[1])

    def step(self, state, action):
        return self.aged(*self.env.step(state[0], action), state[1] + 1)

    def aged(self, inner, info, age):
        return (inner, age), info.replace(numbers={"age": age})


@pytest.mark.slow
@pytest.mark.parametrize("loop", [HostLoop, CompiledLoop])
def test_what_a_jax_wrapper_keeps_over_resets_travels_too(loop):
    env = envs.make(Clock(jax_toys.CueRecall()), 2)
    list(loop(env, learner := PPOLearner.for_env(env, **SMALL)).run(192))
    tester = PolicyTester(1, learner.cnn.action_form, learner.cnn)
    result = evaluate(envs.make(Clock(jax_toys.CueRecall()), 2), tester, 2)
    assert [info["age"] for info in result.infos] == [96 + length for length in result.lengths]
