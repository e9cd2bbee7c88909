import envs
from boltzmann import BoltzmannLearner
from handlers import HostLoop, evaluate
from learners import DQNTester


def test_it_beats_random_play():
    env = envs.make("gym:CartPole-v1", num_envs=8)
    learner = BoltzmannLearner.for_env(env, seed=0)
    list(HostLoop(env, learner).run(20_000))
    assert evaluate(env, DQNTester(1, 2, learner.cnn, 0), episodes=8).mean > 50  # random play scores 22


test_it_beats_random_play()
