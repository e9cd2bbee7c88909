import envs
from handlers import HostLoop, evaluate
from learners import DQNLearner, DQNTester

env = envs.make("gym:CartPole-v1", num_envs=8)
learner = DQNLearner.for_env(env)
for progress in HostLoop(env, learner).run(16_000):
    pass  # log, save or stop here
learner.save("cartpole.safetensors")

tester = DQNTester(skip_frame=1, num_actions=2, load="cartpole.safetensors", rand_val=0)
print(evaluate(env, tester, episodes=10))

assert evaluate(env, tester, episodes=10).mean > 50  # random play scores 22
