"""The asynchronous learners in one process, where a seed repeats a run. Workers are tested with the loop."""

import functools
import multiprocessing
import threading

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.handlers import GameHandler, HostLoop, PipeCmds, evaluate
from jaxcade.learners import A3C, AsyncA3CLearner, AsyncQSettings, AsyncTargetLearner, DQNTester, PolicyTester
from jaxcade.networks import AsyncA3CCNN, AsyncTargetCNN, AsyncTargetCNNNstep
from tests.toys import Catch, CatchEmulator, Counter, CueRecall, Endless, Soloist, catch_score

pytestmark = pytest.mark.slow

BOARD = (None, 4, 7, 7)
GRID = AsyncQSettings(network="grid", hidden_units=32)
NETWORKS = {
    "a3c": (AsyncA3CLearner, functools.partial(AsyncA3CCNN, BOARD, 3, 5, settings=GRID)),
    "one-step": (AsyncTargetLearner, functools.partial(AsyncTargetCNN, BOARD, 3, 0.95, settings=GRID)),
    "n-step": (AsyncTargetLearner, functools.partial(AsyncTargetCNNNstep, BOARD, 3, 5, settings=GRID)),
}


def trained(kind, game, steps, num_envs=8, **changes):
    env = envs.make(game, num_envs)
    learner = kind.for_env(env, **changes)
    for _ in HostLoop(env, learner).run(steps):
        pass
    return learner


def legacy(name, pipe=None, **keywords):
    kind, cnn_partial = NETWORKS[name]
    learner = kind(3, cnn_partial().get_parameters(), cnn_partial, pipe, **keywords)
    learner.set_legal_actions([10, 11, 12])
    return learner


@pytest.mark.parametrize(
    ("kind", "changes"),
    [(AsyncA3CLearner, {}), (AsyncTargetLearner, {}), (AsyncTargetLearner, {"n_step": 1, "rollout_steps": 4})],
)
def test_it_learns_to_catch(kind, changes):
    assert catch_score(trained(kind, Catch, 30_000, **changes)) > 0.4  # random play scores -0.7


def test_only_an_lstm_recalls_a_cue_in_evaluation_from_a_file(tmp_path):
    scores = {}
    for lstm, steps in (True, 100_000), (False, 30_000):
        trained(AsyncA3CLearner, CueRecall, steps, torso="plain-lstm" if lstm else None).save(tmp_path / "weights")
        tester = PolicyTester(1, 4, tmp_path / "weights")
        scores[lstm] = evaluate(envs.make(CueRecall, 50, seed=9), tester, 400).mean
        if lstm:
            game = GameHandler(CueRecall, False, 1, tester)
            assert sum(game.run_one_game(tester) for _ in range(20)) >= 17
    assert scores[True] >= 0.95 and scores[False] < 0.35


@pytest.mark.parametrize(
    ("kind", "changes"), [(AsyncA3CLearner, {"torso": "plain-lstm"}), (AsyncTargetLearner, {"target_period_steps": 50})]
)
def test_a_time_limit_is_no_death(kind, changes):
    options = {"discount": 0.9, "learning_rate": 0.01, "hidden_units": 16, "input_scaling": "none", "rollout_steps": 7}
    cnn = trained(kind, Endless, 8000, num_envs=2, annealing_steps=8000, **options, **changes).cnn
    output = cnn.module.apply(cnn.get_variables(), np.ones((1, 1, 3), np.float32))
    assert (output[1] if kind is AsyncA3CLearner else output).max() == pytest.approx(10, abs=1)


def test_learning_replays_the_memory_that_acting_had():
    acted, replayed = [], []

    class Replaying(A3C):
        def gradients(self, state, segment, key):
            inputs = segment.stacks().reshape(-1, 2, 3), segment.first, segment.memory[1]
            jax.debug.callback(replayed.append, self.network.apply(state.network.variables, *inputs)[0])
            return super().gradients(state, segment, key)

    class Watched(AsyncA3CLearner):
        algorithm_class = Replaying

        def act(self, memory, observation, first):
            acted.append(self.cnn.observe(memory, observation, first)[0])
            return super().act(memory, observation, first)

    lengths = iter([4, 7])
    options = {"preset": "legacy", "torso": "plain-lstm", "hidden_units": 8, "frame_stack": 2, "rollout_steps": 3}
    trained(Watched, lambda: Counter(length=next(lengths)), 30, num_envs=2, **options)
    np.testing.assert_allclose(np.concatenate(replayed), np.concatenate(acted), atol=1e-5)


def test_target_copies_follow_steps_whatever_the_number_of_environments():
    options = {"preset": "legacy", "hidden_units": 8, "target_period_steps": 100}
    copies = [trained(AsyncTargetLearner, Counter, 400, n, **options).metrics()["target_copies"] for n in (1, 8)]
    assert copies == [5, 5]  # the first comes with the first update


def test_a_loss_that_is_not_finite_never_reaches_the_weights():
    env = envs.make(lambda: Endless(np.nan))
    learner = AsyncA3CLearner.for_env(env, "legacy", hidden_units=8)
    with pytest.raises(FloatingPointError, match="NaN"):
        list(HostLoop(env, learner).run(10))
    assert all(np.isfinite(each).all() for each in learner.cnn.get_parameters())


def test_a_loop_refuses_by_name_to_bypass_an_episode_of_its_own():
    with pytest.raises(ValueError, match="Soloist overrides run_episode"):
        trained(Soloist, Catch, 1)


# The legacy interface


def test_the_frame_buffer():
    cnn_partial = functools.partial(AsyncA3CCNN, (None, 4, 84, 84), 3, 5)
    learner = AsyncA3CLearner(3, cnn_partial().get_parameters(), cnn_partial, None)
    buffer = learner.frame_buffer
    assert (buffer.shape, buffer.dtype, learner.loss_list) == ((1, 4, 84, 84), np.float32, [])
    learner.add_state_to_buffer(np.full((84, 84), 1))
    assert learner.frame_buffer_with(np.full((84, 84), 2))[0, :, 0, 0].tolist() == [0, 0, 1, 2]
    assert learner.frame_buffer is buffer and buffer[0, :, 0, 0].tolist() == [0, 0, 0, 1]


def test_each_game_of_a_subclass_starts_with_a_blank_buffer():
    learner, sums = legacy("a3c"), []

    def run_episode(emulator):
        sums.append(learner.frame_buffer.sum())
        learner.add_state_to_buffer(1)
        learner.done = len(sums) == 2

    learner.run_episode = run_episode
    learner.run(None)
    assert sums == [0, 0]


def test_settings_that_the_network_lacks_and_input_that_nobody_centred_are_refused():
    with pytest.raises(ValueError, match=r"settings has discount = 0\.5, and the network has 0\.95"):
        legacy("n-step", settings=AsyncQSettings(discount=0.5))
    with pytest.raises(ValueError, match="cannot centre"):
        AsyncA3CLearner.for_env(envs.make(Catch)).run_episode(CatchEmulator())


def test_loaded_weights_bring_their_lstm_with_its_rollouts_and_take_frames_from_0_to_1(tmp_path):
    AsyncA3CLearner.for_env(envs.make(Catch), torso="plain-lstm").save(tmp_path / "weights")
    settings = AsyncA3CLearner.for_env(envs.make(Catch), load=tmp_path / "weights").settings
    assert (settings.torso, settings.rollout_steps) == ("plain-lstm", 20)
    learner = trained(AsyncA3CLearner, Catch, 80, warmup_steps=40)
    frames = np.random.randint(256, size=(1, *BOARD[1:]), dtype=np.uint8)
    np.testing.assert_allclose(learner.get_action(frames / 255), learner.get_action(frames), atol=1e-5)
    tester = PolicyTester(1, 3, learner.cnn)
    tester.set_legal_actions([10, 11, 12])
    assert tester.get_game_action() in (10, 11, 12)  # before any frame


def test_the_target_is_due_once_in_a_period_and_skips_those_that_are_over():
    learner = legacy("one-step")
    counts = 0, 0, 39_999, 40_000, 200_000, 200_001, 240_000
    assert [learner.check_update_target(count) for count in counts] == [True, False, False, True, True, False, True]


def test_each_worker_draws_its_final_epsilon():
    learner, ends = legacy("one-step", skip_frame=2), []
    for seed in range(300):
        learner.become_worker(None, seed)
        ends.append(learner.action_handler.lowest_rand_val)
    assert [ends.count(end) / 300 for end in (0.1, 0.01, 0.5)] == pytest.approx([0.4, 0.3, 0.3], abs=0.08)
    learner.update_global_vars({"counter": 2_000_000})
    assert learner.action_handler.curr_rand_val == pytest.approx((1 + ends[-1]) / 2)


def test_a3c_samples_its_policy_unless_asked_to_be_greedy():
    learner = legacy("a3c")
    parameters = learner.cnn.get_parameters()
    parameters[-3][:] = np.log([0.2, 0.7, 0.1])
    learner.cnn.set_parameters(parameters)
    actions = [learner.get_game_action(learner.frame_buffer) for _ in range(500)]
    assert [actions.count(code) / 500 for code in (10, 11, 12)] == pytest.approx([0.2, 0.7, 0.1], abs=0.07)
    assert {learner.get_game_action(learner.frame_buffer, greedy=True) for _ in range(20)} == {11}


@pytest.mark.parametrize("name", NETWORKS)
def test_an_episode_over_a_plain_pipe_sends_the_gradients_that_the_legacy_methods_give(name):
    host, pipe = multiprocessing.Pipe()
    learner, emulator, seen, actions = legacy(name, pipe), CatchEmulator(), [], []
    cnn, choose = learner.cnn.copy(), learner.get_game_action

    def watch(buffer):
        seen.append(buffer.copy())
        actions.append(choose(buffer) - 10)
        return actions[-1] + 10

    learner.get_game_action = watch
    player = threading.Thread(target=learner.run_episode, args=(emulator,), daemon=True)
    player.start()
    sent = []
    for _ in range(2):  # six steps: five, and then one
        assert host.poll(120)
        sent.append(host.recv())
        host.send((PipeCmds.HostSendingGlobalParameters, (cnn.get_parameters(), {"counter": 1})))
    command, stats = host.recv()
    player.join()
    assert [(command, payload[1]) for command, payload in sent] == [
        (PipeCmds.ClientSendingGradientsSteps, frames) for frames in (20, 24)
    ]
    assert (command, stats["frames"], len(stats["loss"])) == (PipeCmds.ClientSendingStats, 24, 2)
    assert stats["score"] == (1 if emulator.game.paddle == emulator.game.column else -1)

    for (_, (gradients, *_)), steps in zip(sent, (range(5), [5]), strict=True):
        cnn.clear_gradients()
        if name == "one-step":
            for t in steps:
                cnn.accumulate_gradients(
                    seen[t], actions[t], t == 5 and stats["score"] > 0, seen[min(t + 1, 5)], t == 5
                )
        else:
            ahead = (cnn.get_value_output if name == "a3c" else cnn.get_target_output)(seen[5]).max()
            returns = [max(stats["score"], 0) if t == 5 else ahead * 0.95 ** (5 - t) for t in steps]
            cnn.accumulate_gradients(np.concatenate([seen[t] for t in steps]), [actions[t] for t in steps], returns)
        for ours, theirs in zip(gradients, cnn.get_gradients(), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5)


def test_a_tester_plays_an_async_network_on_bytes():
    learner = legacy("n-step")
    tester = DQNTester(4, 3, learner.cnn)
    frames = np.random.randint(256, size=(1, *BOARD[1:])).astype(np.float32)
    np.testing.assert_allclose(tester.get_action(frames), learner.get_action(frames / 255), atol=1e-5)


def test_a_callback_that_nothing_would_call_is_refused():
    class Listener(AsyncA3CLearner):
        def frames_processed(self, *step):
            pass

    env = envs.make(Counter)
    learner = Listener.for_env(env, "legacy", hidden_units=8)
    with pytest.raises(ValueError, match="Listener overrides frames_processed"):
        HostLoop(env, learner)
    with pytest.raises(TypeError, match="AsyncA3CLearner has no legacy callbacks"):
        GameHandler(env, False, 1, AsyncA3CLearner.for_env(env, "legacy", hidden_units=8))
