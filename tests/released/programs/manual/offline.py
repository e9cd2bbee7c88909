import envs
from handlers import OfflineLoop, Recorder, evaluate
from learners import IQLLearner, PolicyTester

env = envs.make("gym:CartPole-v1", num_envs=8)
learner = IQLLearner.for_env(env)
with Recorder("random-play", env.spec) as recorder:
    print(evaluate(env, PolicyTester(1, 2, learner.cnn, rand_val=1, seed=0), episodes=24, record=recorder.add))
for progress in OfflineLoop(env, learner, "random-play").run(4_000):
    pass
print(evaluate(env, PolicyTester(1, 2, learner.cnn)))

assert progress.step >= 4_000 and learner.metrics()["updates"] > 0
