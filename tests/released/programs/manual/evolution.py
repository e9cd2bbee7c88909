import envs
from handlers import GameHandler, HostLoop
from learners import EvolutionLearner, evolvedLearner

env = envs.make("gym:CartPole-v1", num_envs=16)
evolution = EvolutionLearner.for_env(env)
for progress in HostLoop(env, evolution).run(4_000):
    pass
evolution.save("evolved.safetensors")

player = evolvedLearner(evolution.output_fn)  # or evolvedLearner.from_file("evolved.safetensors")
print(GameHandler("gym:CartPole-v1", False, 1, player).run_one_game(player))

assert evolution.metrics()["updates"] > 0
assert evolvedLearner.from_file("evolved.safetensors").cnn.outputNum == 2
