import envs
from handlers import AsyncLoop, evaluate
from learners import AsyncA3CLearner, PolicyTester

env = envs.make("gym:CartPole-v1", num_envs=8)
learner = AsyncA3CLearner.for_env(env)
for progress in AsyncLoop(env, learner, workers=2).run(6_000):
    pass
learner.save("a3c.safetensors")
print(evaluate(env, PolicyTester(1, 2, "a3c.safetensors")))

assert progress.step >= 6_000 and learner.metrics()["updates"] > 0
