from itertools import cycle, islice

import numpy as np
import pytest

from benchmarks.maze import Maze, trial
from jaxcade import envs
from jaxcade.handlers import GameHandler, HostLoop
from jaxcade.handlers.overrides import uses_callbacks
from jaxcade.learners import DQNLearner, NoveltyLearner, PrioritizedExperienceLearner, learner
from tests.handlers.test_bonuses import Visitor
from tests.toys import Counter

SWITCHBACKS = """
@......
######.
.......
.######
......*
"""


def frames(*dots):
    """A frame for each dot."""
    stack = np.zeros((len(dots), 84, 84), np.uint8)
    stack[range(len(dots)), 0, dots] = 200
    stack.flags.writeable = False
    return stack


@pytest.mark.slow
@pytest.mark.parametrize("bonus", ["count", pytest.param("rnd", marks=pytest.mark.exhaustive)])
def test_it_learns_the_way_through_a_maze(bonus):
    wins = (trial(NoveltyLearner, seed, 24_000, SWITCHBACKS, bonus=bonus)[1] > 0.5 for seed in range(3))
    assert any(wins)  # random play won none of 800 games


@pytest.mark.parametrize("bonus", ["count", "rnd"])
def test_a_first_visit_is_paid_well_and_the_tenth_far_less(bonus):
    """A smaller bonus is lost in the values' own noise, and one that fades slowly outweighs the goal."""
    maze = Maze()
    agent, known, paid = NoveltyLearner.for_env(envs.make(Maze), bonus=bonus), [], []
    bonus = Visitor(agent.bonus, maze.reset()[0])
    for place in np.argwhere(maze.cells == ".")[:24]:
        maze.place = tuple(place)
        known.append(maze.observe())
        batches = [[*islice(cycle(known[:-1] or known), 31), known[-1]]] * 11
        paid.append([agent.settings.bonus_scale * bonus.visit(np.array(each))[-1] for each in batches])
    paid = np.median(paid[12:], axis=0)
    assert paid[0] > 0.1 and paid[10] < paid[0] / 8


def test_the_legacy_bonus_pays_for_any_new_frame_of_a_step_that_earned_nothing():
    agent = NoveltyLearner(4, 4)
    agent.set_legal_actions([0, 2, 4, 6])
    steps = [(0, 0, 0, 1), 0], [(1, 1, 0, 0), 0], [(2, 0, 0, 0), 0], [(0, 0, 0, 3), 0], [(4, 4, 4, 4), -2]
    for dots, reward in steps:
        agent.frames_processed(frames(*dots), 2, reward)
    assert agent.exp_handler.rewards[:4].tolist() == [0, 1, 1, -2]
    assert agent.exp_handler.imgs[:4].max() == 200
    assert (agent.new_novel_states, sorted(agent.frame_table.values())) == (5, [1, 1, 3, 4, 11])
    agent.episode_cut()
    assert agent.new_novel_states == 5
    agent.game_over()
    assert (agent.new_novel_states, len(agent.frame_table), agent.num_actions) == (0, 5, 4)

    twin = NoveltyLearner(4, 4)
    twin.set_state(agent.get_state())
    assert list(twin.frame_table.items()) == list(agent.frame_table.items())


@pytest.mark.parametrize("bonus", ["count", "rnd", "first-visit"])
def test_the_bonus_is_learned_from_and_logged_but_never_scored_under_either_host(bonus):
    def game():
        return Counter(length=3, reward=lambda step: [0, 4, 7][step - 1])

    env = envs.make(game)
    batched, called = (NoveltyLearner.for_env(env, bonus=bonus) for _ in range(2))
    assert {each.score for progress in HostLoop(env, batched).run(7) for each in progress.episodes} == {11}
    extra = batched.exp_handler.rewards[:6] - [0, 4 / 4, 7 / 7, 0, 4 / 7, 7 / 7]  # over the largest so far
    assert batched.metrics()["bonus"] == pytest.approx(extra.mean(), rel=1e-3) and extra.mean() > 0
    assert GameHandler(env, False, 1, called).run_one_game(called, clip=False) == 11
    assert called.metrics()["bonus"] == pytest.approx(np.mean(called.exp_handler.rewards[:2] - 1), abs=1e-6)


def test_its_own_callbacks_do_not_hold_it_to_one_environment_but_a_users_do():
    class Both(NoveltyLearner, PrioritizedExperienceLearner):
        pass

    class Mine(NoveltyLearner):
        def game_over(self):
            super().game_over()

    assert uses_callbacks(Mine) and not any(map(uses_callbacks, (DQNLearner, Both, learner)))
