"""Games of several agents, on the real packages."""

import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.ids import imports_a_module
from jaxcade.envs.multi.jaxmarl_games import JaxMARL
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers import evaluate, play_matches
from jaxcade.masks import mask_of
from jaxcade.seats import is_acting, is_first_turn

pytestmark = pytest.mark.brief
for package in "pgx", "jaxmarl", "pettingzoo":
    pytest.importorskip(package)
RACE = "pettingzoo:tests.game_toys"
TIC_TAC_TOES = ["pgx:tic_tac_toe", "pettingzoo:classic.tictactoe_v3"]


class Lowest:
    """Takes the first legal action, so whoever opens tic-tac-toe wins in its fourth move."""

    def prepare(self, spec, num_envs):
        return np.zeros(num_envs, int)

    def act(self, memory, observation, first):
        self.decisions = memory * ~first + 1
        return mask_of(observation).argmax(1), self.decisions


def played(env, steps):
    player, seen, history = RandomPlayer(0), env.reset(), []
    player.prepare(env.spec, env.num_envs)
    for _ in range(steps):
        history.append((seen, env.step(player.act(None, seen, np.zeros(env.num_envs))[0])))
        seen = history[-1][1].observation
    return jax.tree.map(lambda *parts: np.stack(parts), *history)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments", "seats", "is_cut"),
    [
        *((name, {}, (2, True, False), False) for name in (*TIC_TAC_TOES, "pgx:Leduc-Holdem")),
        ("jaxmarl:MPE_simple_speaker_listener_v4", {}, (2, False, True), True),
        ("jaxmarl:MPE_simple_adversary_v3", {"action_type": "Continuous"}, (3, False, False), True),
        ("pettingzoo:classic.rps_v2", {}, (2, False, False), True),
    ],
)
def test_every_suite_keeps_the_convention(name, arguments, seats, is_cut):
    env = envs.make(name, 3, env_args=arguments)
    env.show_world(True)
    assert tuple(vars(env.spec.seats).values()) == seats and env.num_envs == 3 * seats[0]
    seen, steps = played(env, 30)
    assert env.spec.map_parts(lambda part: (part.shape, part.dtype)) == {
        name: (part.shape[2:], part.dtype) for name, part in seen.items()
    }
    ended, acting = (each.reshape(30, 3, -1) for each in (steps.ended, is_acting(seen)))
    assert (ended.all(2) == ended.any(2)).all() and (acting.sum(2) == (1 if seats[1] else seats[0])).all()
    assert (steps.truncated.any(), steps.terminated.any()) == (is_cut, not is_cut)
    assert set(is_first_turn(seen).sum(0) - steps.ended.sum(0)) <= {0, 1}
    assert (seen["world"][:, 0] == seen["world"][:, 1]).all()
    assert seats[2] or seats[0] > 2 or (steps.reward.any() and not steps.reward.reshape(30, 3, 2).sum(2).any())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "arguments", "is_team"),
    [("HeuristicEnemySMAX", {}, True), ("coin_game", {}, False), ("coin_game", {"shared_rewards": True}, True)],
)
def test_agents_who_share_a_side_or_their_rewards_are_a_team(name, arguments, is_team):
    assert JaxMARL.named(name, **arguments).seats.is_cooperative == is_team


def test_unequal_agents_are_padded_and_one_that_leaves_waits_for_the_end():
    seen, steps = played(envs.make(RACE), 3)
    assert seen["seen"][0].tolist() == [[1, 0], [1, 1]] and mask_of(seen)[0].tolist() == [[1, 1, 0], [1, 1, 1]]
    assert is_acting(seen).tolist() == [[True, True], [False, True], [False, True]] and not steps.ended[:2].any()
    assert (steps.terminated[2].tolist(), steps.truncated[2].tolist()) == ([True, False], [False, True])
    assert steps.successor["seen"][2, 1].tolist() == [4, 4] and steps.observation["seen"][2, 1].tolist() == [1, 1]


@pytest.mark.parametrize("name", TIC_TAC_TOES)
def test_a_match_is_played_from_both_seats_and_memory_follows_a_seats_own_turns(name):
    player, decisions = Lowest(), []
    result = play_matches(envs.make(name, 3), player, Lowest(), 5, record=lambda _: decisions.append(player.decisions))
    assert result.scores == [1, -1, 1, -1, 1] and result.info_means == {"win": 0.6, "draw": 0, "loss": 0.4}
    assert result.lengths == [7] * 5 and [each[0] for each in decisions[:7:2]] == [1, 2, 3, 4]


@pytest.mark.parametrize("name", TIC_TAC_TOES)
def test_fixed_opponents_make_a_game_for_one_with_the_loss_on_their_move(name):
    env = envs.make(name, 2, opponent=Lowest())
    seen, rewards, seats = env.reset(), [], []
    for _ in range(7):
        assert is_acting(seen).all()
        seats.append(seen["seat"].argmax(1))
        step = env.step(mask_of(seen).argmax(1))
        seen = step.observation
        rewards.append(step.reward)
        assert (step.terminated == (step.reward != 0)).all()
    assert np.transpose(rewards).tolist() == [[0, 0, 0, 1, 0, 0, -1], [0, 0, -1, 0, 0, 0, 1]]
    assert np.transpose(seats).tolist() == [[0, 0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0, 0]]
    assert sorted(evaluate(env, Lowest(), 2).scores) == [-1, 1]


def test_random_play_has_the_published_return_of_an_agent():
    result = play_matches(envs.make("jaxmarl:MPE_simple_spread_v3", 500), RandomPlayer(0), games=2000)
    assert result.mean == pytest.approx(-27.8, abs=0.7) and set(result.lengths) == {26}


def test_a_board_keeps_each_seats_colour():
    env = envs.make("pgx:connect_four", render=True)
    env.reset()
    colours = []
    for column in range(2):
        env.step(np.array([column, column]))
        colours.append(env.render()[-16, 16:96:32].tolist())
    assert colours[0][0] == colours[1][0] and len(set(map(tuple, colours[1]))) == 3


def test_only_a_suites_own_games_are_built_for_a_weights_file():
    names = *TIC_TAC_TOES, "pettingzoo:pettingzoo.sisl.pursuit_v4", RACE, "pettingzoo:test.api_test", "multi:a"
    assert list(map(imports_a_module, names)) == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("pgx:connect_for", {}, "Did you mean connect_four"),
        ("pgx:2048", {}, "a game for one"),
        ("pgx:hex", {"normalize": True}, "normalize is not for games of several"),
        ("pgx:kuhn_poker", {"opponent": "best"}, 'opponent must be "random"'),
        ("pettingzoo:json", {}, "no function parallel_env or env"),
        ("multi:tests.jax_toys:Catch", {}, "expected a MultiAgentEnv"),
        ("gym:CartPole-v1", {"opponent": "random"}, "opponent is for games of several agents"),
    ],
)
def test_a_mistake_is_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        envs.make(name, **options)
