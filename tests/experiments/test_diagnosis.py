"""A run that has not learned says so, with what it can see of the cause."""

import gymnasium
import pytest
from gymnasium import spaces

import jaxcade
from jaxcade.experiments.algorithms import ALGORITHMS
from jaxcade.experiments.run.assembly import assemble
from jaxcade.experiments.run.config import RunSettings
from tests.every_learner import MULTI_AGENT, OFFLINE

pytestmark = pytest.mark.brief
SMALL = {"hidden_units": 16, "warmup_steps": 100, "batch_size": 32, "epsilon_steps": 500}


class Paying(gymnasium.Env):
    """Shows a coin at each of five steps, and pays what `rule` makes of the coin and the action."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, rule):
        self.rule = rule

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.coin, self.steps = int(self.np_random.integers(2)), 0
        return self.coin, {}

    def step(self, action):
        reward = float(self.rule(self.coin, action))
        self.coin, self.steps = int(self.np_random.integers(2)), self.steps + 1
        return self.coin, reward, self.steps == 5, False, {}


@pytest.fixture
def summary(tmp_path, capsys):
    def of(rule, as_object=False, **changes):
        env = Paying(rule) if as_object else lambda: Paying(rule)
        jaxcade.train("dqn", env, steps=2_000, out=tmp_path / "run", **SMALL | changes)
        return capsys.readouterr().err

    return of


def test_a_run_that_has_learned_is_only_set_beside_random_play(summary):
    said = summary(lambda coin, action: coin == action)
    assert 1.5 < float(said.partition("Random play scores ")[2].split()[0].rstrip(".")) < 3.5
    assert "not learned" not in said and "Try" not in said and "same action" not in said


@pytest.mark.parametrize(
    ("rule", "changes", "words"),
    [
        (lambda coin, action: 0, {}, ["has not learned", "never seen a reward", "--hold-steps 128", "novelty"]),
        (lambda coin, action: -1, {}, ["has not learned", "Every training game scored -5", "--hold-steps 128"]),
        (lambda coin, action: action, {}, ["the same action at every step", "the learner ppo"]),
        (lambda coin, action: coin, {"learning_rate": 300.0}, ["have diverged", "--learning-rate 30,"]),
        (lambda coin, action: coin, {"as_object": True}, ["than its first games", "steps=8000)"]),
    ],
    ids=["no reward", "one score", "one action", "divergence", "no evaluation"],
)
def test_the_summary_names_what_it_can_see_and_what_to_try(summary, rule, changes, words):
    said = summary(rule, **changes)
    assert all(each in said for each in words), said


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name not in OFFLINE])
def test_no_schedule_outlasts_the_default_run(algorithm):
    game = "gym:CartPole-v1"
    if algorithm in MULTI_AGENT:
        pytest.importorskip("pettingzoo")
        game = "pettingzoo:classic.tictactoe_v3"
    parts = assemble(RunSettings(algorithm=algorithm, env=game), {})
    with parts.loop.env:
        lengths = [value for name, value in parts.learner.settings.values().items() if name.endswith("ing_steps")]
    assert max(lengths, default=0) <= parts.run.steps <= 2_000_000
