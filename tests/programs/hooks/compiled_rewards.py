"""A subclass's `shape_rewards` is compiled in, and leaves the scores raw."""

from jaxcade import envs
from jaxcade.handlers import CompiledLoop
from jaxcade.learners import DQNLearner


class Costly(DQNLearner):
    def shape_rewards(self, rollout):
        return super().shape_rewards(rollout) - 4


env = envs.make("jax:tests.jax_toys:Endless", 2)  # which pays 1 a step
changes = {"hidden_units": 8, "learning_rate": 0.02, "update_period_steps": 2, "target_period_steps": 16}
learner = Costly.for_env(env, warmup_steps=40, discount=0.5, **changes)
*_, progress = CompiledLoop(env, learner).run(2_400)
assert abs(learner.cnn.get_output([[[1, 1, 1]]]).mean() + 6) < 0.5
assert progress.recent_score == 5
