"""Every learner goes by the expected return, and not by the usual one."""

import gymnasium
import jax
import numpy as np
import optax
import pytest
from gymnasium import spaces

from jaxcade import Agent, envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import HostLoop, OfflineLoop
from jaxcade.networks.losses.heads import HistogramHead
from tests.every_learner import ONLINE, record
from tests.toys import Scripted


class Gamble(gymnasium.Env):
    """Action 0 pays 1, and action 1 pays 100 one time in ten."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps += 1
        return self.np_random.random(2, np.float32), {}

    def step(self, action):
        is_lucky = np.random.random() < 0.1  # even games that begin alike have their own luck
        return np.zeros(2, np.float32), 100.0 * is_lucky if action else 1.0, True, False, {}


def share_of_gambles(learner):
    return Agent(learner.cnn).predict(np.random.default_rng(0).random((100, 2), np.float32))[0].mean()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "changes"),
    [
        *((name, {}) for name in ONLINE),
        ("grpo", {"rollout_steps": 1}),
        ("dqn", {"bins": 64, "scale_rewards": False}),
    ],
    ids=str,
)
def test_a_rare_large_reward_counts_in_full(algorithm, changes):
    env = envs.make(Gamble, 32)
    learner = learner_class(algorithm).for_env(env, hidden_units=16, warmup_steps=256, **changes)
    list(HostLoop(env, learner).run(16_000 if algorithm in ("reppo", "evolve") else 8_000))
    assert share_of_gambles(learner) > 0.9


@pytest.mark.slow
def test_iql_prefers_the_gamble_in_a_recording(tmp_path):
    env = envs.make(Gamble, 32)
    record(tmp_path, env, Scripted(choices=[0, 0, 1, 1]), 1_024)
    list(OfflineLoop(env, learner := learner_class("iql").for_env(env, hidden_units=16), tmp_path).run(30_000))
    assert share_of_gambles(learner) > 0.9


def test_a_histogram_settles_at_the_mean_of_its_targets():
    head, targets, optimizer = HistogramHead((64,)), np.float32([100] + [0] * 8 + [-5]), optax.adam(0.05)

    def step(carry, _):
        logits, state = carry
        gradient = jax.grad(lambda x: head.loss(x[None].repeat(10, 0), targets, None).mean())(logits)
        change, state = optimizer.update(gradient, state)
        return (logits + change, state), None

    (logits, _), _ = jax.lax.scan(step, (np.zeros(64, "f"), optimizer.init(np.zeros(64, "f"))), length=3_000)
    assert head.values(logits) == pytest.approx(9.5, 0.02)
