import jax
import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.multi.connectx import ConnectX
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.handlers import play_matches

pytestmark = pytest.mark.brief


def test_the_usual_size_plays_as_pgx_does():
    pytest.importorskip("pgx", reason="needs the pgx extra")
    ours, theirs, player = envs.make("connectx:6x7x4", 64), envs.make("pgx:connect_four", 64), RandomPlayer(0)
    player.prepare(ours.spec, 128)
    seen, endings = (ours.reset(), theirs.reset())[0], 0
    for _ in range(100):
        actions = player.act(None, seen, np.zeros(128))[0]
        step, other = ours.step(actions), theirs.step(actions)
        jax.tree.map(np.testing.assert_array_equal, step._replace(successor=None), other._replace(successor=None))
        seen, endings = step.observation, endings + step.ended.sum() // 2
    assert endings > 200


@pytest.mark.parametrize(
    ("columns", "rewards"),
    [([0, 3, 1, 3, 2], [1, -1]), ([0, 0, 0], [-1, 1]), ([0, 1, 2, 3, 1, 0, 3, 2], [0, 0])],
    ids=["a run", "a full column", "a full board"],
)
def test_another_size_ends_by_its_own_rules(columns, rewards):
    game = ConnectX.named("2x4x3")
    (board, turn), step = game.init(None), jax.jit(game.step)
    for column in columns:
        assert not turn.ended
        board, turn = step(board, np.array([column] * 2))
    assert turn.ended and turn.reward.tolist() == rewards


@pytest.mark.parametrize("size", ["6x7", "3x3x4", "65x7x4", "1x7x4"])
def test_a_bad_size_is_refused(size):
    with pytest.raises(ValueError, match="ROWSxCOLUMNSxRUN"):
        envs.make(f"connectx:{size}")


def test_a_film_ends_with_the_winning_move():
    pictures, players = [], (RandomPlayer(0), RandomPlayer(1))
    game = play_matches(envs.make("connectx:6x7x4", 64), *players, 1, film=pictures.append)
    pieces = [(picture[16::32, 16::32, 2] < 100).sum() for picture in pictures]
    assert pieces == list(range(game.lengths[0] + 1))
