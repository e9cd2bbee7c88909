"""What a run makes of a learner's class, before anything is built."""

import dataclasses

import pytest

from jaxcade.envs.ids import is_jax
from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.experiments.run.assembly import _with_defaults
from jaxcade.experiments.run.config import RunSettings
from jaxcade.learners import BCSettings, DQNLearner, DQNSettings
from jaxcade.networks.validation import setting

ENVS = "pong", "jaxatari:pong", "jaxatari-objects:pong", "gym:Game-v0", "gymnax:Game", "arena:ramps", "animalai:ramps"


@dataclasses.dataclass(frozen=True, kw_only=True)
class CitySettings(DQNSettings):
    population: int = setting(3, "Has nothing to do with evolution.")


class Mayor(DQNLearner):
    settings_class = CitySettings


class Unfinished:
    settings_class = BCSettings

    def __init__(self, environment, *, settings=None):
        pass

    @classmethod
    def for_env(cls, env, preset, **changes):
        return cls(env.spec)


class Reader(Unfinished):
    """An offline learner that is no `BCLearner`."""

    load_dataset = train_batch = finish_updates = metrics = save = get_state = set_state = print


def defaults(algorithm, env, preset="fast", **changes):
    dataset = "games" if hasattr(learner_class(algorithm), "load_dataset") else None
    run = RunSettings(algorithm=algorithm, env=env, preset=preset, dataset=dataset)
    return _with_defaults(run, learner_class(algorithm), changes)


@pytest.mark.parametrize(
    ("algorithms", "loop", "num_envs", "millions_of_steps"),
    [
        ("dqn prioritized novelty", "host", [16, 16, 16, 8, 8, 8, 1], [1, 1, 1, 0.1, 0.1, 0.1, 0.1]),
        ("tests.toys:Chatty", "host", [1] * 7, [1, 1, 1, 0.1, 0.1, 0.1, 0.1]),
        ("evolve", "host", [16, 16, 16, 16, 16, 16, 1], [5, 5, 5, 0.5, 0.5, 0.5, 0.5]),
        ("a3c async-q", "async", [8] * 7, [2, 2, 2, 0.2, 0.2, 0.2, 0.2]),
        ("pqn", "host", [16, 16, 64, 16, 64, 32, 1], [1, 1, 5, 0.1, 5, 5, 0.1]),
        ("ppo", "host", [64, 64, 64, 16, 64, 32, 1], [1, 1, 5, 0.1, 5, 5, 0.1]),
        ("bc iql", "offline", [1, 1, 1, 8, 1, 1, 1], [1, 1, 1, 0.1, 0.1, 0.1, 0.1]),
    ],
)
def test_each_algorithms_defaults(algorithms, loop, num_envs, millions_of_steps):
    for algorithm in algorithms.split():
        runs = [defaults(algorithm, env) for env in ENVS]
        compiles = loop == "host" and algorithm in ALGORITHMS
        assert [run.loop for run in runs] == ["compiled" if compiles and is_jax(env) else loop for env in ENVS]
        assert [run.num_envs for run in runs] == num_envs
        assert [run.steps / 1e6 for run in runs] == millions_of_steps


def test_the_preset_and_the_population_decide_the_copies():
    assert defaults("a3c", "pong", "Paper").num_envs == 1
    assert [defaults("evolve", "pong", population=size).num_envs for size in (40, 1000)] == [40, 256]


def test_a_users_learner_is_not_mistaken_for_another_family():
    run = defaults(f"{__name__}:Mayor", "pong")
    assert (run.num_envs, run.steps) == (16, 1_000_000)
    assert defaults(f"{__name__}:Reader", "pong").loop == "offline"


def test_a_class_is_told_what_it_lacks():
    with pytest.raises(ValueError, match="lacks act, finish_updates, get_state, learn, metrics, prepare, save, set_"):
        learner_class(f"{__name__}:Unfinished")
