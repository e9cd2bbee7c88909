import envs
from handlers import HostLoop, StateFolder
from learners import DQNLearner

env = envs.make("breakout", 4, exact=True)
learner = DQNLearner.for_env(env)
loop = HostLoop(env, learner)
with StateFolder("my-state") as states:
    states.restore(learner=learner, loop=loop)  # False the first time
    for progress in loop.run(200):
        if progress.step % 100 == 0:
            states.save(learner=learner, loop=loop)

again = HostLoop(env, twin := DQNLearner.for_env(env))
with StateFolder("my-state") as states:
    assert states.restore(learner=twin, loop=again)
assert again.step == 200 and twin.exp_handler.size == learner.exp_handler.size > 0
