"""Setting a learner's `minimum_replay_size`, `action_handler` or `discount` takes effect, also in mid-run."""

from jaxcade import envs
from jaxcade.handlers import ActionHandler, ActionPolicy, HostLoop
from jaxcade.learners import DQNLearner

env = envs.make("jax:tests.jax_toys:Endless", 2)  # which pays 1 a step, so a value is 1 / (1 - discount)
changes = {"hidden_units": 8, "learning_rate": 0.01, "update_period_steps": 2, "target_period_steps": 16}
learner = DQNLearner.for_env(env, warmup_steps=40, weight_averaging=0.95, **changes)
loop = HostLoop(env, learner)

learner.minimum_replay_size = 300
list(loop.run(200))
assert learner.metrics()["updates"] == 0
learner.minimum_replay_size = 100
list(loop.run(20))
assert learner.metrics()["updates"] > 0

learner.action_handler = ActionHandler(ActionPolicy.eGreedy, (0.5, 0.25, 50), [0, 1])
list(loop.run(200))
assert learner.metrics()["epsilon"] == learner.action_handler.curr_rand_val == 0.25
assert learner.action_handler.action_count == 200 and 25 < learner.action_handler.rand_count < 90

for discount in 0.5, 0.75:
    learner.discount = discount
    list(loop.run(800))
    assert learner.cnn.discount == discount
    assert abs(learner.cnn.get_output([[[1, 1, 1]]]).max() - 1 / (1 - discount)) < 0.5

learner.action_handler.curr_rand_val = learner.action_handler.lowest_rand_val = 0
explored = learner.action_handler.rand_count
list(loop.run(100))
assert learner.action_handler.rand_count == explored
