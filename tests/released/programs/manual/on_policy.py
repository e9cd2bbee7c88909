import envs
from handlers import HostLoop, evaluate
from learners import PolicyTester, PPOLearner

env = envs.make("gym:CartPole-v1", num_envs=16)
learner = PPOLearner.for_env(env)
for progress in HostLoop(env, learner).run(8_000):
    pass
print(evaluate(env, PolicyTester(1, 2, learner.cnn)))

assert progress.step == 8_000 and learner.metrics()["updates"] > 0
