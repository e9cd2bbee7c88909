import pickle

import numpy as np
import pytest

from benchmarks.cliffwalk import updates_needed
from jaxcade import envs
from jaxcade.handlers import GameHandler, HostLoop, PrioritizedExperienceHandler, evaluate
from jaxcade.learners import DQNLearner, DQNSettings, DQNTester, PrioritizedExperienceLearner, PrioritizedSettings
from tests.toys import Catch, Counter, Overpaying, catch_score

LEGAL = [0, 2, 4, 6]


def legacy_learner(**options):
    agent = PrioritizedExperienceLearner(4, 4, **options)
    agent.set_legal_actions(LEGAL)
    return agent


def burst(step):
    """Its frames have the shades 4 * step to 4 * step + 3."""
    return np.arange(4 * step, 4 * step + 4, dtype=np.uint8)[:, None, None] * np.ones((86, 80), np.uint8)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["fast", pytest.param("rainbow", marks=pytest.mark.exhaustive)])
def test_it_learns_to_catch(preset):
    env = envs.make(Catch, 8)
    agent = PrioritizedExperienceLearner.for_env(env, preset)
    list(HostLoop(env, agent).run(10_000))
    assert catch_score(agent) > 0.8


def test_it_needs_far_fewer_updates_on_the_blind_cliffwalk():
    prioritized = updates_needed(PrioritizedExperienceLearner, 10, seed=0, limit=6_000)
    assert prioritized < 6_000
    assert updates_needed(DQNLearner, 10, seed=0, limit=3 * prioritized) == 3 * prioritized


def test_alpha_0_gives_the_uniform_loss_and_beta_rises_to_1():
    env = envs.make(Counter, 2)
    agent = PrioritizedExperienceLearner.for_env(env, warmup_steps=10, priority_alpha=0, priority_beta_steps=100)
    loop = HostLoop(env, agent)
    list(loop.run(52))
    assert agent.metrics()["beta"] == pytest.approx(0.7)
    assert (agent.exp_handler.sample_by_priority(32)[1] == 1).all()
    list(loop.run(100))
    assert agent.metrics()["beta"] == 1


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
def test_a_first_priority_is_the_error_that_an_update_would_find(ending):
    env = envs.make(lambda: Counter(length=7, ending=ending), 3)
    fixed = {"input_scaling": "none", "scale_rewards": False}
    agent = PrioritizedExperienceLearner.for_env(env, n_step=3, priority_alpha=1, **fixed)
    for _ in range(2):  # the second loop abandons a step of the first
        list(HostLoop(env, agent).run(150))
    replay = agent.exp_handler
    numbers = np.flatnonzero(replay.tree.priorities[: replay._estimated])
    batch = replay._batch(numbers, 3, agent.discount)
    errors = agent.algorithm.update(agent.state, batch, 1.0, agent.cnn.key)[1]["errors"]
    is_unknown = (batch.next_states[:, 0, 2] == 8) & (ending == "truncated")  # nobody acts on a game's last frame
    assert len(numbers) > 200 and (replay.tree.priorities[numbers[is_unknown]] >= 1).all()
    np.testing.assert_allclose(replay.tree.priorities[numbers][~is_unknown], errors[~is_unknown], atol=1e-3)


def test_a_nan_reaches_no_priority():
    env = envs.make(Overpaying, 4)
    agent = PrioritizedExperienceLearner.for_env(env, warmup_steps=50, update_period_steps=2)
    with pytest.raises(FloatingPointError, match="NaN"):
        list(HostLoop(env, agent).run(5000))
    assert np.isfinite(agent.exp_handler.tree.total)


def test_the_legacy_constructor_keeps_its_numbers_and_its_schedule(tmp_path):
    agent = legacy_learner()
    replay, handler = agent.exp_handler, agent.action_handler
    assert isinstance(replay, PrioritizedExperienceHandler)
    assert (replay.max_len, agent.train_handler.mini_batch, agent.discount) == (250_000, 32, 0.99)
    assert (agent.cnn.inpShape, agent.cnn.settings.max_gradient_norm) == ((None, 4, 86, 80), 0.1)
    assert agent.cnn.get_parameters()[1].shape == (16, 20, 19)
    assert agent.settings == PrioritizedSettings.preset("legacy", frame_stack=4)
    for call in range(1, 35):
        agent.frames_processed(burst(call), 2, 0)
        assert len(agent.get_cost_list()) == max(0, call - 32)
        assert handler.curr_rand_val == pytest.approx(1 - call * 0.9 / 2499)

    agent.train_handler.train_prioritized(replay, agent.discount, agent.cnn)
    assert agent.get_cost_list() is agent.train_handler.costList and len(agent.get_cost_list()) == 3
    agent.plot_tree(tmp_path / "tree.png")
    assert (tmp_path / "tree.png").stat().st_size > 1000


@pytest.mark.parametrize("as_given", [lambda frames: frames, lambda frames: frames / 255], ids=["bytes", "floats"])
def test_an_action_is_stored_with_the_stack_that_it_was_chosen_from(as_given):
    agent, chosen = legacy_learner(), []
    agent.action_handler.curr_rand_val = agent.action_handler.lowest_rand_val = 0
    for step in range(3):
        game_input = as_given(burst(step))[None]
        chosen.append(agent.get_game_action(game_input))
        np.testing.assert_allclose(agent.get_action(game_input), agent.cnn.get_output(burst(step)[None] / 255)[0], 1e-5)
        assert chosen[-1] == LEGAL[agent.get_action(game_input).argmax()]
        agent.frames_processed(as_given(burst(step + 1)), LEGAL[step], step)
    batch = agent.exp_handler.sample_by_priority(8)[0]
    assert set(batch.actions) == {0, 1} and (batch.returns == batch.actions).all()
    np.testing.assert_allclose(batch.states * 255, [burst(step) for step in batch.actions], atol=1e-4)
    np.testing.assert_allclose(batch.next_states * 255, [burst(step + 1) for step in batch.actions], atol=1e-4)
    assert agent.exp_handler.imgs[0].nbytes == 4 * 86 * 80


@pytest.mark.parametrize(("frames", "message"), [(np.zeros((4, 84, 84)), "86, 80"), (burst(1) * 1.0, "0 to 1")])
def test_frames_of_another_kind_are_refused(frames, message):
    with pytest.raises(ValueError, match=message):
        legacy_learner().frames_processed(frames, 0, 0)


def test_the_legacy_form_plays_under_both_hosts_and_is_tested_on_the_frames_that_it_knows(tmp_path):
    class Early(PrioritizedExperienceLearner):
        def get_game_action(self, game_input):
            self.game_input = game_input
            return super().get_game_action(game_input)

    (tmp_path / "old.pkl").write_bytes(pickle.dumps(legacy_learner().cnn.get_parameters()))
    agent = Early(4, 4, tmp_path / "old.pkl", settings=PrioritizedSettings(warmup_steps=1000))
    GameHandler("breakout", False, 4, agent).run_one_game(agent, max_episode_frame=40)
    env = envs.make("breakout", protocol=agent.protocol)
    list(HostLoop(env, agent).run(60))
    assert agent.game_input.shape == (1, 4, 86, 80) and agent.exp_handler.size == 70
    assert np.diff(agent.exp_handler.imgs[10:70], axis=1).any()

    assert PrioritizedExperienceLearner.for_env(env, load=tmp_path / "old.pkl").exp_handler.bursts

    agent.save(tmp_path / "weights")
    tester = DQNTester(4, 4, tmp_path / "weights", rand_val=1)
    assert tester.protocol.screen == "burst" and evaluate(env, tester, 1).lengths[0] > 100


def test_bytes_that_a_script_adds_itself_are_stored_as_they_are():
    replay = legacy_learner().exp_handler
    replay.add_experience(burst(5), 0, 0)
    np.testing.assert_array_equal(replay.states[0], burst(5))


def test_rainbow_without_noise_explores_at_random():
    assert PrioritizedSettings.preset("rainbow").epsilon_start == 0
    assert PrioritizedSettings.preset("rainbow", noisy=False).epsilon_start == 1


def test_another_learners_settings_are_refused():
    with pytest.raises(TypeError, match="must be PrioritizedSettings, not DQNSettings"):
        legacy_learner(settings=DQNSettings())


def test_the_fast_preset_is_dqns_with_priorities():
    assert PrioritizedSettings.preset("fast").values().items() > DQNSettings.preset("fast").values().items()
