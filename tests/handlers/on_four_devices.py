"""For `test_pipeline.py`, as a process cannot change its number of devices."""

import jax
import numpy as np

from jaxcade import envs
from jaxcade.envs.groups import Groups
from jaxcade.handlers import PipelinedLoop
from jaxcade.learners import DQNLearner, PPOLearner
from tests.toys import catch_score


def started(kind):
    env = Groups([envs.make("jax:tests.jax_toys:Catch", 8, seed=seed) for seed in range(2)])
    learner = kind.for_env(env, hidden_units=64, batch_size=64)
    return PipelinedLoop(env, learner), learner


def check(kind, steps):
    loop, learner = started(kind)
    assert [[device.id for device in each] for each in (loop.roles.learning, loop.roles.acting)] == [[0, 1], [2, 3]]
    list(loop.run(steps))
    states = jax.tree.map(
        lambda x: x.copy() if isinstance(x, np.ndarray) else x, (learner.get_state(), loop.get_state())
    )
    learn, texts = loop.programs.learn, []
    loop.programs.learn = lambda *inputs: (
        texts or texts.append(learn.lower(*inputs).compile().as_text()),
        learn(*inputs),
    )[1]
    list(loop.run(2048))
    assert "all-reduce" in texts[0] and "f32[32,64]" in texts[0]  # half a batch in the dense layer

    again, other = started(kind)
    other.set_state(states[0])
    again.set_state(states[1])
    list(again.run(2048))
    np.testing.assert_equal(*jax.tree.map(np.array, [other.cnn.train_state, learner.cnn.train_state]))
    assert (score := catch_score(learner)) > 0.5, score
    print(kind.__name__)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 4)
    check(DQNLearner, 12_288)
    check(PPOLearner, 40_960)
