"""Every learner, by changing only the environment's id."""

import numpy as np
import pytest

from jaxcade import envs
from jaxcade.experiments.algorithms import learner_class
from jaxcade.handlers import GameHandler, HostLoop
from tests.every_learner import OFFLINE, ONLINE, agreement_with_a_habit, exhaustive_but

pytestmark = pytest.mark.slow
GAMES = "gymnax:Breakout-MinAtar", "jaxatari-objects:pong"


def steps_learned(learner):
    return int(getattr(learner, "shared_steps", learner.state.steps))


@pytest.mark.parametrize("algorithm", ONLINE)
@pytest.mark.parametrize("game", exhaustive_but(GAMES[:1], GAMES))
@pytest.mark.brief
def test_it_trains_under_the_host_loop_and_through_any_callbacks(no_sprites, algorithm, game):
    env = envs.make(game)
    changes = {"population": 2} if algorithm == "evolve" else {}
    learner = learner_class(algorithm).for_env(env, warmup_steps=64, network="linear", **changes)
    for _ in HostLoop(env, learner).run(10_000):
        if updates := learner.metrics()["updates"]:
            break
    assert updates
    if not hasattr(learner, "frames_processed"):
        return
    handler, before, steps = (
        GameHandler(game, False, 4, learner),
        learner.cnn.get_parameters(),
        steps_learned(learner),
    )
    games = 0
    while learner.metrics()["updates"] < updates + 2 and handler.total_frame_count < 40_000:
        handler.run_one_game(learner, max_episode_frame=np.inf if algorithm == "evolve" else 200)
        learner.game_over()
        games += 1
    assert learner.metrics()["updates"] >= updates + 2 > 2
    if algorithm == "evolve":  # a generation of two is judged by two games
        assert games == 4
        return
    # A game's first step has no frame before it, and a rollout that is not full waits.
    unlearned = handler.total_frame_count // 4 - games - (steps_learned(learner) - steps)
    assert 0 <= unlearned <= learner.rollout_steps
    assert all(map(np.any, map(np.not_equal, before, learner.cnn.get_parameters())))


@pytest.mark.parametrize("algorithm", OFFLINE)
@pytest.mark.brief
def test_an_offline_learner_takes_up_a_recorded_habit(algorithm, tmp_path):
    assert agreement_with_a_habit(algorithm, envs.make("gymnax:Breakout-MinAtar"), tmp_path) > 0.9
