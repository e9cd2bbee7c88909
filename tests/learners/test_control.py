"""Actions that are vectors, through every learner that can take them."""

import json

import gymnasium
import jax
import numpy as np
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import CompiledLoop, HostLoop, OfflineLoop, PipelinedLoop, Recorder, StateFolder, evaluate
from jaxcade.learners import GRPOLearner, PolicyTester, SACLearner
from jaxcade.networks.losses.returns import Batch
from jaxcade.networks.losses.value_units import rescaled, value_unit
from tests import control_toys
from tests.control_toys import HIGH, LOW, Reach, ReachByEye, Switches
from tests.toys import Counter

pytestmark = pytest.mark.slow

JAX_REACH = "jax:tests.control_toys:JaxReach"
SMALL = {"hidden_units": 32, "warmup_steps": 64}
RECIPES = {
    "ppo": (6_000, {"rollout_steps": 16, "batch_size": 64, "epochs": 4, "learning_rate": 3e-3}),
    "grpo": (8_000, {"rollout_steps": 4, "learning_rate": 1e-2}),
    "a3c": (20_000, {"learning_rate": 3e-3, "discount": 0.5}),
    "sac": (2_000, {"batch_size": 32, "update_period_steps": 2, "learning_rate": 3e-3, "first_temperature": 0.02}),
    "reppo": (4_000, {"rollout_steps": 16, "batch_size": 64, "learning_rate": 3e-3, "first_temperature": 0.02}),
    "evolve": (30_000, {"population": 32, "network": "linear", "sigma": 0.2, "learning_rate": 0.03}),
}


def trained(algorithm, game, loop=HostLoop, steps=None, **changes):
    env = envs.make(game, 32 if algorithm == "evolve" else 16)
    usual_steps, recipe = RECIPES[algorithm]
    learner = learner_class(algorithm).for_env(env, **SMALL | recipe | changes)
    for _ in loop(env, learner).run(steps or usual_steps):
        pass
    return learner


def saved_score(learner, game, tmp_path):
    learner.save(tmp_path / "weights")
    env = envs.make(game, 16, seed=9)
    return evaluate(env, PolicyTester(1, env.spec.action_form, tmp_path / "weights", greedy=True), 32).mean


@pytest.mark.parametrize("algorithm", RECIPES)
def test_it_learns_continuous_actions(algorithm, tmp_path):
    assert saved_score(trained(algorithm, Reach), Reach, tmp_path) > -0.2


@pytest.mark.parametrize("algorithm", ["grpo", "sac", "reppo"])
def test_it_learns_them_under_the_compiled_loop(algorithm, tmp_path):
    assert saved_score(trained(algorithm, JAX_REACH, CompiledLoop), JAX_REACH, tmp_path) > -0.2


def test_sac_learns_from_pictures_in_a_pipeline(tmp_path):
    learner = trained("sac", ReachByEye, PipelinedLoop, frame_stack=1, n_step=1)
    assert saved_score(learner, ReachByEye, tmp_path) > -0.3  # the best constant action scores -0.9


def test_ppo_learns_more_switches_than_indices_could_list(tmp_path):
    assert saved_score(trained("ppo", Switches, steps=16_000, discount=0.0), Switches, tmp_path) > -0.7


def test_ppo_gives_values_in_the_environments_own_units():
    learner = trained("ppo", lambda: Reach(bonus=500.0), discount=0.0, steps=12_000)
    assert jaxcade.Agent(learner.cnn).values(np.float32([0.5, 0.5])) == pytest.approx(500, rel=0.02)


class Aims:
    """Half of its actions are right, and the others all in one corner."""

    def __init__(self, skill):
        self.skill, self.rng = skill, np.random.default_rng(0)

    def prepare(self, spec, num_envs):
        pass

    def act(self, memory, observation, first):
        return np.where(self.rng.random((len(first), 1)) < self.skill, 2 * observation - 1, -1), memory


def studied(algorithm, dataset, steps, **changes):
    env = envs.make(Reach)
    learner = learner_class(algorithm).for_env(env, hidden_units=32, learning_rate=3e-3, **changes)
    for _ in OfflineLoop(env, learner, dataset).run(steps):
        pass
    return learner


@pytest.mark.parametrize(("algorithm", "skill"), [("bc", 1.0), ("iql", 0.5)])
def test_it_learns_continuous_actions_from_recordings(algorithm, skill, tmp_path):
    env = envs.make(Reach, 16)
    with Recorder(tmp_path / "data", env.spec) as recorder:
        evaluate(env, Aims(skill), 128, record=recorder.add)
    assert saved_score(studied(algorithm, tmp_path / "data", 64_000), Reach, tmp_path) > -0.3


def test_minaris_own_continuous_actions_are_read_in_their_units(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gymnasium.make("Reach-v0"))
    for seed in range(40):
        observation, _ = env.reset(seed=seed)
        for _ in range(control_toys.STEPS):
            observation = env.step(LOW + (HIGH - LOW) * observation)[0]
    with pytest.warns(UserWarning, match="set to None"):
        env.create_dataset("reach-v0")
    assert saved_score(studied("bc", tmp_path / "reach-v0", 40_000), Reach, tmp_path) > -0.1


@pytest.mark.parametrize("algorithm", ["dqn", "prioritized", "novelty", "pqn", "async-q"])
def test_a_q_learner_names_those_that_would_do(algorithm):
    with pytest.raises(ValueError, match=r"2 continuous actions\. These learners can play it: sac, reppo, ppo"):
        learner_class(algorithm).for_env(envs.make(Reach))


@pytest.mark.parametrize("algorithm", ["sac", "reppo", "grpo", "ppo"])
@pytest.mark.brief
def test_a_saved_state_goes_on_as_if_unbroken(algorithm, tmp_path):
    def parts():
        env = envs.make(JAX_REACH, 16)
        learner = learner_class(algorithm).for_env(env, **SMALL | RECIPES[algorithm][1])
        return {"learner": learner, "loop": HostLoop(env, learner)}

    whole, resumed = parts(), parts()
    list(whole["loop"].run(1_584))
    with StateFolder(tmp_path) as folder:
        folder.save(**whole)
        folder.restore(**resumed)
    before = whole["learner"].cnn.get_parameters()
    for each in whole, resumed:
        list(each["loop"].run(300))
    after = [each["learner"].cnn.get_parameters() for each in (whole, resumed)]
    assert all(map(np.array_equal, *after))
    assert not all(map(np.array_equal, before, after[0]))


@pytest.mark.parametrize("game", [Reach, JAX_REACH])
@pytest.mark.brief
def test_the_games_of_a_group_begin_alike_in_each_rollout(game):
    starts = []

    class Watched(GRPOLearner):
        def learn(self, rollout):
            assert rollout.first[0].all()
            starts.append(rollout.observation[0].reshape(2, 4, 2))

    env = envs.make(game, 8)
    list(HostLoop(env, Watched.for_env(env, group_size=4, rollout_steps=3)).run(48))
    assert all((each == each[:, :1]).all() for each in starts)
    assert len(np.unique(starts)) == 2 * 2 * 2


@pytest.mark.brief
@pytest.mark.parametrize(("changes", "lengths"), [({}, {600}), ({"rollout_steps": 512}, set())])
def test_grpo_plays_whole_games_unless_it_is_told_to_cut_them(changes, lengths):
    env = envs.make(lambda: Counter(length=600), 2)
    learner = GRPOLearner.for_env(env, network="linear", group_size=2, warmup_steps=1, **changes)
    assert {game.length for progress in HostLoop(env, learner).run(3_500) for game in progress.episodes} == lengths


def test_new_units_leave_a_trained_value_as_it_was():
    cnn, stacks = learner_class("ppo").for_env(envs.make(Reach)).cnn, np.ones((1, 1, 2), np.float32)
    old = cnn.train_state._replace(params=jax.tree.map(lambda part: part - 3, cnn.train_state.params))
    new = rescaled(old, np.float32([-400, -200]), 0.5, 0.1)
    assert value_unit(new) > 50
    np.testing.assert_allclose(*(cnn.module.apply(each.variables, stacks)[1] for each in (old, new)), rtol=1e-4)


def test_a_reference_holds_grpo_near_where_it_began():
    drifts = [trained("grpo", Reach, reference_weight=weight).metrics()["reference_kl"] for weight in (1e-6, 3.0)]
    assert 0 < drifts[1] < drifts[0] / 10


def test_a_run_is_evaluated_filmed_and_loaded_with_the_environments_own_actions(tmp_path):
    settings = SMALL | RECIPES["sac"][1] | {"steps": 2_000, "eval_every": 2_000, "normalize": True}
    run = jaxcade.train("sac", "gym:Reach-v0", out=tmp_path / "run", **settings)
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    assert last["eval_info/is_success"] > 0.8
    assert last["info/t"] == control_toys.STEPS
    agent, targets = jaxcade.load(run), np.float32([[0.2, 0.8], [0.7, 0.3]])
    np.testing.assert_allclose((agent.predict(targets)[0] - LOW) / (HIGH - LOW), targets, atol=0.2)
    assert Reach.action_space.contains(agent.predict(targets[0], deterministic=False)[0])
    with pytest.raises(ValueError, match="no values"):
        agent.values(targets)
    count = run.learner.cnn.environment["normalization"]["count"]
    assert jaxcade.resume(run, steps=2_080).learner.cnn.environment["normalization"]["count"] > count


@pytest.mark.slow
def test_the_values_of_rare_states_do_not_feed_on_themselves_under_batch_norm():
    """One row in 64 is far out, and leads to itself. A target that went by running statistics gave losses of 5,000."""
    fixed = {"input_scaling": "none", "scale_rewards": False, "first_temperature": 1e-6, "temperature_rate": 0}
    learner = SACLearner.for_env(envs.make("gym:Pendulum-v1"), hidden_units=32, target_rate=0.05, **fixed)

    def update(state, key):
        frames, actions, luck = jax.random.split(key, 3)
        is_rare = (np.arange(32) == 0) & jax.random.bernoulli(luck)
        states = jax.random.normal(frames, (32, 1, 3)) * (1 + 9 * is_rare[:, None, None])
        batch = Batch(states, jax.random.uniform(actions, (32, 1), minval=-1), -0.1 * is_rare, 0.97 * is_rare, states)
        state, metrics = learner.algorithm.update(state, batch, 1.0, key)
        return state, metrics["loss"]

    _, losses = jax.lax.scan(update, learner.state, jax.random.split(jax.random.PRNGKey(0), 4_000))
    assert learner.settings.batch_norm and losses[-1_000:].mean() < 0.01
