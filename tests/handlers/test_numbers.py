"""A JAX environment's numbers reach the learner at each step."""

import jax.numpy as jnp
import pytest

from jaxcade import envs
from jaxcade.envs.shaping import Shaping
from jaxcade.handlers import CompiledLoop, HostLoop, PipelinedLoop
from jaxcade.learners import PPOLearner
from tests.jax_toys import Endless


class Advancing(Endless):
    """Pays 1 for each step, and step t makes a progress of t."""

    def init(self, key):
        state, info = super().init(key)
        return state, info.replace(numbers={"progress": jnp.float32(0)})

    def step(self, state, action):
        state, info = super().step(state, action)
        return state, info.replace(numbers={"progress": jnp.float32(state)})


class Checking(PPOLearner):
    """Learns that each step pays 7, if its reward and its info go together."""

    info_keys = ("progress",)

    def shape_rewards(self, rollout):
        return 7.0 * (rollout.reward == 1 + 2 * rollout.info["progress"]) * (rollout.info["progress"] > 0)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [HostLoop, CompiledLoop])
def test_guidance_and_info_keys_are_of_the_same_step_and_leave_the_score_alone(kind):
    env = envs.make(Advancing(), 4)
    env.shaping = Shaping(guidance=2)
    learner = Checking.for_env(env, rollout_steps=4, batch_size=16, warmup_steps=1, discount=0, learning_rate=1e-12)
    scores = {episode.score for progress in kind(env, learner).run(80) for episode in progress.episodes}
    rewards = learner.cnn.get_variables()["reward_statistics"]
    assert scores == {5} and rewards["size"] == pytest.approx(7) == rewards["largest"]


@pytest.mark.parametrize(
    ("kind", "message"), [(CompiledLoop, "reports no number 'progress'"), (PipelinedLoop, "has info_keys")]
)
def test_numbers_that_cannot_be_had_are_refused(kind, message):
    env = envs.make(Endless(), 4)
    with pytest.raises(ValueError, match=message):
        kind(env, Checking.for_env(env))


@pytest.mark.parametrize("game", [Advancing(), "gym:CartPole-v1"])
def test_there_is_no_info_before_the_first_step(game):
    with envs.make(game, 2) as env, pytest.raises(RuntimeError, match="step the environment before"):
        env.info("progress")


def test_recorded_games_cannot_be_guided():
    with pytest.raises(ValueError, match="no progress to reward"):
        Shaping(guidance=2)(1.0)
