import numpy as np
import pytest
from ale_py import roms

from jaxcade import envs
from jaxcade.handlers import GameHandler, MinimalGameHandler
from jaxcade.learners import DQNLearner, DQNSettings, DQNTester, learner
from jaxcade.networks import CNN
from tests.toys import Counter

BREAKOUT = bytes(roms.get_rom_path("breakout"))


class Recorder(learner):
    def __init__(self, action=1):
        self.action, self.calls, self.cuts = action, [], 0

    def frames_processed(self, frames, action_performed, reward):
        self.calls.append((frames, action_performed, reward))

    def get_game_action(self):
        return self.action

    def episode_cut(self):
        self.cuts += 1


def test_a_legacy_script_trains_saves_and_tests(tmp_path):
    handler = GameHandler(BREAKOUT, False, 4)
    agent = DQNLearner(4, len(handler.get_legal_actions()))
    handler.set_legal_actions(agent)
    scores = []
    while handler.total_frame_count < 800:
        scores.append(handler.run_one_game(agent, neg_reward=True, early_return=True))
        agent.game_over()
    agent.save(tmp_path / "dqn.pkl")

    steps = handler.frameCount // 4 - len(scores)  # a game's first step has no frame before it
    assert agent.exp_handler.size == steps
    assert agent.exp_handler.terminal.sum() == len(scores)
    assert len(agent.get_cost_list()) == steps - 100
    assert np.isfinite(np.mean(agent.get_cost_list()))

    tester = DQNTester(4, 4, tmp_path / "dqn.pkl")
    score = GameHandler(BREAKOUT, False, 4, tester).run_one_game(tester, clip=False, max_episode_frame=200)
    assert type(score) is float and score == tester.exp_handler.rewards.sum()
    assert np.shape(tester.q_vals) == (50, 4)
    assert (tester.cnn.environment["id"], tester.protocol.screen) == ("ale:breakout", "legacy")


def test_the_callbacks_get_frames_action_and_reward():
    handler, recorder = GameHandler("breakout", False, 3), Recorder()
    handler.run_one_game(recorder, max_episode_frame=30)
    assert (handler.screen_width, handler.screen_height, handler.skipFrame) == (160, 210, 3)
    assert handler.get_legal_actions().tolist() == [0, 1, 3, 4]
    assert handler.ale.getEpisodeFrameNumber() == handler.total_frame_count == 30
    assert [action for _, action, _ in recorder.calls] == [0] + [1] * 9
    assert {(frames.shape, frames.dtype.name) for frames, _, _ in recorder.calls} == {((3, 84, 84), "uint8")}
    assert recorder.cuts == 1


def test_clipping_and_the_penalty_for_lives():
    def play(**options):
        recorder = Recorder()
        total = GameHandler("space_invaders", False, 4, seed=0).run_one_game(recorder, **options)
        assert recorder.cuts == 0
        assert total == sum(reward for _, _, reward in recorder.calls)
        return total, len(recorder.calls)

    (raw, length), (clipped, _), (penalised, _) = play(clip=False), play(), play(neg_reward=True)
    assert raw >= 5 * clipped > 0
    assert penalised == clipped - 3
    assert play(neg_reward=True, early_return=True)[1] < length


def test_early_return_sees_a_lost_life_that_a_point_offsets():
    env = envs.make(Counter(length=9, reward=lambda step: 1.0))
    receive = env.receive
    env.receive = lambda: receive()._replace(life_lost=np.array([True]))
    recorder = Recorder()
    assert GameHandler(env, False, 1).run_one_game(recorder, neg_reward=True, early_return=True) == 0
    assert len(recorder.calls) == 1


def test_an_early_learner_gets_its_frames_as_an_argument():
    class Early(learner):
        cnn = CNN((None, 4, 86, 80), 4)

        def get_game_action(self, game_input):
            self.game_input = game_input
            return 1

    early = Early()
    GameHandler("breakout", False, 4, early).run_one_game(early, max_episode_frame=8)
    assert early.game_input.shape == (1, 4, 86, 80)
    assert 0 < early.game_input.max() <= 1


def test_weights_from_the_host_loop_get_the_same_frames_here():
    with envs.make("pong", protocol=envs.AtariProtocol(sticky=0, noop_max=0)) as env:
        env.reset()
        expected = [env.step([0]).observation[0] for _ in range(40)][-1]
        recorder = Recorder(action=0)
        recorder.protocol = env.spec.atari
    GameHandler("PongNoFrameskip-v4", False, 4).run_one_game(recorder, max_episode_frame=160)
    assert np.abs(recorder.calls[-1][0][-1].astype(int) - expected).max() <= 1


@pytest.mark.parametrize(("limit", "last_discount"), [(np.inf, 0), (3, 0.5)])
def test_a_frame_limit_bootstraps_and_an_ending_does_not(limit, last_discount):
    env = envs.make(Counter(length=3 if limit == np.inf else 9))
    agent = DQNLearner(1, 2, settings=DQNSettings.preset("fast", env.spec))
    handler = GameHandler(env, False, 1, agent)
    for _ in range(2):
        handler.run_one_game(agent, max_episode_frame=limit)
        agent.game_over()
    batch = agent.exp_handler.sample(200, discount=0.5)
    found = {(state[-1, 2], discount) for state, discount in zip(batch.states, batch.discounts, strict=True)}
    assert found == {(2, 0.5), (3, last_discount)}


def test_the_minimal_handler():
    game = MinimalGameHandler(bytes(roms.get_rom_path("pong")))
    game.reset()
    game.step(0)
    assert game.ale.getEpisodeFrameNumber() == 4
    assert game.get_legal_actions().tolist() == [0, 1, 3, 4, 11, 12]
    assert (game.get_gamescreen().shape, game.get_gamescreen(converted=False).shape) == (
        (84, 84),
        (210, 160, 1),
    )
    assert {game.step(0) for _ in range(100)} == {0, -1}
    while not game.get_game_over():
        assert game.step(0, clip=1) == 0
