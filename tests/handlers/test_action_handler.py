import numpy as np
import pytest

from jaxcade.handlers import ActionHandler, ActionPolicy

LEGAL = [0, 2, 4, 6]


@pytest.fixture(params=["newer order", "older order"])
def handler(request):
    arguments = (1, 0.1, 2), ActionPolicy.eGreedy
    return ActionHandler(*(arguments if request.param == "newer order" else arguments[::-1]), LEGAL)


def test_actions_map_both_ways(handler):
    results = [
        handler.action_vect_to_game_action([0, 0, 1, 0], random=False),
        handler.get_action([1, 0, 0, 0], random=False),
        handler.game_action_to_action_ind(2),
    ]
    assert results == [4, 0, 1]
    assert all(isinstance(result, np.integer) for result in results)
    assert (handler.numActions, handler.action_count, handler.rand_count) == (4, 2, 0)
    with pytest.raises(IndexError):
        handler.game_action_to_action_ind(3)


def test_legal_actions_must_be_flat(handler):
    with pytest.raises(AssertionError):
        handler.set_legal_actions([LEGAL])


def test_annealing_stops_exactly_at_the_end(handler):
    handler.anneal()
    handler.anneal()
    assert handler.curr_rand_val == 0.1


def test_annealing_follows_the_line():
    handler = ActionHandler((1, 0.1, 10))
    handler.anneal_to(4)
    assert handler.curr_rand_val == pytest.approx(0.6)
    assert ActionHandler([1, 0.1, 1000000]).diff == pytest.approx(9.000009e-7)


def test_steps_may_be_a_float_or_fewer_than_two():
    assert ActionHandler((1, 0, 11 / 2)).diff == 0.25
    assert ActionHandler((1, 0.1, 1)).curr_rand_val == 0.1


def test_older_names_read_and_write(handler):
    handler.randVal, handler.lowestRandVal, handler.countRand, handler.actionCount = 0.5, 0.2, 3, 4
    assert (handler.curr_rand_val, handler.lowest_rand_val) == (0.5, 0.2)
    assert (handler.rand_count, handler.action_count, handler.actionPolicy) == (3, 4, ActionPolicy.eGreedy)


@pytest.mark.parametrize("policy", ActionPolicy)
def test_exploring_tries_every_action_and_leaves_the_values_alone(policy):
    handler, values = (
        ActionHandler((1, 1, 2), action_policy=policy, actions=LEGAL),
        np.array([0.0, 0.1, 0.2, 0.3]),
    )
    assert {handler.action_vect_to_game_action(values) for _ in range(100)} == set(LEGAL)
    assert values.tolist() == [0.0, 0.1, 0.2, 0.3]


def test_each_environment_has_its_own_coin():
    handler = ActionHandler((0.5, 0.5, 2), actions=LEGAL)
    greedy = handler.get_actions(np.tile([0, 0, 1, 0], (4000, 1))) == 2
    assert greedy.mean() == pytest.approx(0.5 + 0.5 / 4, abs=0.03)


def test_get_random(handler):
    explores, action = handler.get_random()
    assert explores and action in LEGAL and handler.rand_count == 1
    assert ActionHandler((0, 0, 2), actions=LEGAL).get_random() == (False, None)
    assert ActionHandler((1, 1, 2), ActionPolicy.randVals, LEGAL).get_random() == (False, None)


def test_streams_differ_between_handlers_and_repeat_with_the_global_seed():
    def draws():
        return ActionHandler((1, 1, 2), actions=LEGAL).get_actions(np.zeros((50, 4))).tolist()

    first, second = draws(), draws()
    np.random.seed(0)
    assert first == draws() != second


def test_misuse_is_named(handler):
    with pytest.raises(ValueError, match="set_legal_actions"):
        ActionHandler((1, 0.1, 2)).action_vect_to_game_action([0, 1])
    with pytest.raises(ValueError, match="3 action values for 4"):
        handler.get_action([0, 1, 2])
