import pickle

import jax
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import envs
from jaxcade.handlers import GameHandler, HostLoop, evaluate
from jaxcade.learners import DQNLearner, DQNSettings, DQNTester, PPOSettings, learner
from tests.toys import Catch, Chatty, Counter, Endless, Overpaying, Pessimist, Sampler, catch_score

LEGAL = [0, 2, 4, 6]


def legacy_learner(**options):
    agent = DQNLearner(4, 4, **options)
    agent.set_legal_actions(LEGAL)
    return agent


def frames(value):
    return np.full((4, 84, 84), value, np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize(("zoom", "colour"), [(1, False), (8, True)], ids=["small grid", "colour image"])
def test_it_learns_to_catch_with_no_settings(zoom, colour):
    def game():
        return Catch(zoom, colour)

    env = envs.make(game, 8)
    agent = DQNLearner.for_env(env)
    list(HostLoop(env, agent).run(10_000))
    assert catch_score(agent, game, epsilon=1) < -0.5
    assert catch_score(agent, game) > 0.8


@pytest.mark.slow
def test_it_learns_through_the_legacy_callbacks():
    def score(seed):
        env = envs.make(Catch, seed=seed)
        agent = DQNLearner.for_env(
            env, seed=seed, n_step=1, update_period_steps=4, warmup_steps=300, epsilon_steps=3000
        )
        handler = GameHandler(env, False, 1, agent)
        for _ in range(800):
            handler.run_one_game(agent)
            agent.game_over()
        return catch_score(agent, Catch)

    assert any(score(seed) > 0.6 for seed in range(3))  # one alone may settle on a poor habit


@pytest.mark.slow
def test_a_time_limit_is_not_death():
    env = envs.make(Endless, 8)
    agent = DQNLearner.for_env(env, discount=0.9, n_step=1, learning_rate=0.01, weight_averaging=0.95)
    list(HostLoop(env, agent).run(16_000))
    assert agent.get_action(np.ones((1, 1, 3))).max() == pytest.approx(10, abs=0.5)


def test_periods_mean_the_same_for_any_number_of_environments():
    def metrics(num_envs):
        env = envs.make(Counter, num_envs)
        agent = DQNLearner.for_env(env, warmup_steps=50, update_period_steps=3, target_period_steps=30)
        list(HostLoop(env, agent).run(400 + num_envs))  # the learner is one step behind
        return agent.metrics() | {"loss": 0}

    assert metrics(1) == pytest.approx(metrics(8))
    assert (metrics(1)["updates"], metrics(1)["target_copies"]) == (116, 11)


def test_each_stage_of_a_schedule_lasts_as_long_as_it_is_told():
    def weights(steps, **changes):
        env = envs.make(Catch, 2)
        agent = DQNLearner.for_env(env, warmup_steps=20, hidden_units=8, batch_size=4, **changes)
        list(HostLoop(env, agent).run(steps))
        return np.concatenate([layer.ravel() for layer in agent.cnn.get_parameters()]).tolist()

    staged = {"n_step": "from:0=4,104=1", "action_gap": "from:0=0,104=0.5", "shift_pixels": "from:0=0,104=1"}
    ending = staged | {"shift_pixels": "from:0=0,104=1,204=0"}
    assert weights(100, **staged) == pytest.approx(weights(100, n_step=4), abs=1e-6)
    assert weights(200, **ending) == weights(200, **staged) != pytest.approx(weights(200, n_step=4), abs=1e-4)
    assert weights(300, **ending) != weights(300, **staged)


def test_a_camera_and_a_velocity_train_and_nothing_compiles_after_the_warm_up(tmp_path, caplog):
    space = spaces.Dict(camera=spaces.Box(0, 255, (12, 12, 3), np.uint8), velocity=spaces.Box(-1, 1, (3,)))
    env = envs.make(lambda: Sampler(space), 2)
    agent = DQNLearner.for_env(env, warmup_steps=20, target_period_steps=16, epsilon_steps=200, batch_size=4)
    loop = HostLoop(env, agent)
    with jax.log_compiles():
        list(loop.run(80))
        assert "Compiling" in caplog.text
        caplog.clear()
        list(loop.run(1000))
    assert "Compiling" not in caplog.text
    agent.save(tmp_path / "weights")
    stacks = env.spec.map_parts(lambda part: np.ones((1, agent.cnn.frame_stack, *part.shape), part.dtype))
    np.testing.assert_array_equal(
        DQNTester(1, 2, tmp_path / "weights").cnn.get_output(stacks), agent.cnn.get_output(stacks)
    )


def test_a_nan_loss_stops_training_and_restores_sound_weights():
    env = envs.make(Overpaying, 4)
    agent = DQNLearner.for_env(env, warmup_steps=50, update_period_steps=4)
    with pytest.raises(FloatingPointError, match="NaN"):
        list(HostLoop(env, agent).run(5000))
    assert np.isfinite(agent.get_action(np.zeros((1, agent.cnn.frame_stack, 7, 7)))).all()
    assert np.isfinite(agent.costList).all()


def test_a_variant_overrides_one_method():
    env = envs.make(Counter, 2)
    agent = Pessimist.for_env(env)
    episodes = [episode for progress in HostLoop(env, agent).run(10) for episode in progress.episodes]
    assert agent.exp_handler.rewards[:8:2].tolist() == [-4, -3, -2, -1]
    assert [episode.score for episode in episodes] == [10, 10]


def test_an_overridden_callback_is_called_or_refused_by_name(capsys):
    env = envs.make(lambda: Counter(ending="truncated"))
    agent = Chatty.for_env(env)
    list(HostLoop(env, agent).run(12))
    assert capsys.readouterr().out == "game over\n" * 3
    assert (agent.exp_handler.size, agent.exp_handler.terminal.sum()) == (15, 0)
    with pytest.raises(ValueError, match="Chatty overrides game_over"):
        HostLoop(envs.make(Counter, 2), agent)


def test_the_bare_constructor_has_the_legacy_values():
    agent = legacy_learner()
    assert isinstance(agent, learner)
    assert agent.settings == DQNSettings.preset("legacy", frame_stack=4)
    assert (agent.minimum_replay_size, agent.discount, agent.costList, agent.state_tm1) == (
        100,
        0.95,
        [],
        None,
    )
    assert (agent.exp_handler.imgs.shape, agent.exp_handler.phi_length) == ((1_000_000, 84, 84), 4)
    assert agent.get_game_action() in LEGAL  # on a blank stack


def test_the_first_update_comes_on_call_102():
    agent = legacy_learner()
    costs = agent.get_cost_list()
    for call in range(1, 104):
        agent.frames_processed(frames(call), 4, 1.0)
        assert len(costs) == max(0, call - 101)
    assert agent.action_handler.curr_rand_val == pytest.approx(1 - 2 * agent.action_handler.diff)
    assert (agent.exp_handler.imgs[0, 0, 0], agent.exp_handler.actions[0]) == (1, 2)


def test_no_frame_crosses_game_over():
    agent = legacy_learner()
    for value in 1, 2, 3:
        agent.frames_processed(frames(value), 0, 0)
    agent.game_over()
    for value in 4, 5:
        agent.frames_processed(frames(value), 0, 0)
    assert agent.exp_handler.imgs[:3, 0, 0].tolist() == [1, 2, 4]
    assert agent.exp_handler.phi(agent.state_tm1)[:, 0, 0].tolist() == [0, 0, 4, 5]


def test_each_learner_has_its_own_repeatable_stream():
    def play(**options):
        agent = legacy_learner(**options)
        return [agent.get_game_action() for _ in range(30)]

    assert play() != play()
    assert play(random_state=np.random.RandomState(1)) == play(random_state=np.random.RandomState(1))


def test_the_stack_and_the_capacity_are_options():
    agent = legacy_learner(settings=DQNSettings(frame_stack=2, replay_capacity=500))
    assert (agent.skip_frame, agent.cnn.inpShape, agent.exp_handler.max_steps) == (4, (None, 2, 84, 84), 500)


def test_the_cost_list_is_bounded():
    costs = legacy_learner().costList
    costs.limit = 50
    for cost in range(1000):
        costs.append(cost)
    assert 40 < len(costs) <= 50 and costs[-1] == 999


def test_the_tester_starts_each_game_blank_and_never_learns(tmp_path):
    legacy_learner().save(tmp_path / "weights")
    tester = DQNTester(4, 4, tmp_path / "weights", rand_val=1)
    tester.set_legal_actions(LEGAL)
    tester.get_game_action()
    for value in range(150):
        tester.frames_processed(frames(value), tester.get_game_action(), 1)
    tester.game_over()
    tester.get_game_action()
    np.testing.assert_array_equal(tester.q_vals[0], tester.q_vals[-1])
    assert np.isfinite(tester.q_vals).all() and len(tester.q_vals) == 152
    with pytest.raises(ValueError, match="for 4 actions, and the game has 6"):
        DQNTester(4, 6, tmp_path / "weights")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lerning_rate": 1}, "Did you mean learning_rate"),
        ({"discount": 1.5}, "discount must be from 0 to 1"),
        ({"discount": float("nan")}, "discount must be a number"),
        ({"batch_size": 2.5}, "whole number"),
        ({"dueling": "maybe"}, "true or false"),
        ({"network": "natrue"}, "Did you mean nature"),
        ({"replay_capacity": 500, "warmup_steps": 500}, "must exceed warmup_steps"),
    ],
)
def test_a_bad_setting_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        DQNSettings.preset("fast", **changes)


def test_the_fast_preset_is_one_recipe_for_every_game():
    pong, boxing = (DQNSettings.preset("fast", envs.make(game).spec) for game in ("pong", "boxing"))
    assert pong.values() == boxing.values() == DQNSettings.preset("fast").values()


def test_legacy_weights_are_never_shown_another_screen(tmp_path):
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(legacy_learner().cnn.get_parameters()))
    tester = DQNTester(4, 4, tmp_path / "old.pkl", rand_val=1)
    with pytest.raises(ValueError, match="legacy screen"):
        evaluate(envs.make("breakout"), tester, 1)
    assert evaluate(envs.make("breakout", protocol=tester.protocol), tester, 1).capped == [False]


def test_a_replay_that_a_script_filled_counts_as_warm_up():
    agent = legacy_learner()
    for _ in range(100):
        agent.exp_handler.add_sample(frames(1)[0], 0, 0, False)
    for _ in range(2):
        agent.frames_processed(frames(1), 0, 0)
    assert len(agent.costList) == 1


def test_another_learners_settings_are_refused():
    with pytest.raises(TypeError, match="must be DQNSettings, not PPOSettings"):
        DQNLearner(4, 4, settings=PPOSettings())
