"""`jaxcade play`, in SDL's own window without a screen. The keys are scripted."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from jaxcade import envs
from jaxcade.envs.meanings import action_names
from jaxcade.envs.spec import ArenaProtocol, ArraySpec, EnvSpec
from jaxcade.experiments.viewing.keyboard import Keyboard
from jaxcade.experiments.viewing.panel import Choice, Panel
from jaxcade.handlers.loops.offline.recording import Recording
from jaxcade.learners import DQNSettings
from jaxcade.networks import CNN

pygame = pytest.importorskip("pygame", reason="needs the play extra")
DATA = Path(__file__).parents[1] / "data"
ARENA = EnvSpec("arena:food", ArraySpec((3,)), tuple(range(9)), arena=ArenaProtocol())


@pytest.fixture
def press(monkeypatch):
    """Takes a script of what happens after each picture, as in `+left -left`. Returns the pictures."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def start(*script):
        lines, pictures = itertools.chain(script, itertools.repeat("")), []

        def flip():
            pictures.append(pygame.surfarray.array3d(pygame.display.get_surface()))
            for word in next(lines).split():
                kind = pygame.KEYDOWN if word[0] == "+" else pygame.KEYUP
                pygame.event.post(pygame.event.Event(kind, key=pygame.key.key_code(word[1:])))

        monkeypatch.setattr(pygame.display, "flip", flip)
        return pictures

    return start


def test_keys_play_pong_and_escape_keeps_the_unfinished_game(jaxcade, press):
    pictures = press("", "+right", "+space", "-right -space", "+a -a", "+p", "", "+p", "+escape")
    jaxcade("play pong --record set --steps-per-second 1000")
    (game,) = Recording("set").games()
    names = action_names(Recording("set").spec)
    assert [names[each] for each in game.action[:, 0]] == ["NOOP", "RIGHT", "RIGHTFIRE", "NOOP", "LEFT", "NOOP"]
    assert game.truncated[-1] and len(pictures) == 9 and pictures[0].shape[1] == 720 and pictures[-1].std() > 0


def test_digits_play_a_game_whose_actions_have_no_names(jaxcade, press):
    press("+2")
    assert (
        jaxcade("play gym:tests.toys:Catch-v0 --episodes 2 --record set --steps-per-second 1000").count("6 steps") == 2
    )
    assert {int(action) for game in Recording("set").games() for action in game.action[:, 0]} == {2}


def test_watching_shows_every_step_of_the_game(jaxcade, press):
    pictures = press()
    out = jaxcade(f"play --watch {DATA}/run-v1 --episodes 1 --steps-per-second 1000")
    assert f"score {len(pictures)} in {len(pictures)} steps" in out


def test_watching_weights_that_name_no_game_says_how_to_name_one(jaxcade, press):
    CNN((None, 1, 3), 2, settings=DQNSettings(network="mlp", hidden_units=2)).save("nameless")
    assert "name that: jaxcade play ENV" in jaxcade("play --watch nameless", 2)


@pytest.mark.parametrize(
    ("game", "keys", "name"),
    [
        (ARENA, "up left", "FORWARDLEFT"),
        (ARENA, "s space", "BACK"),
        ("seaquest", "down right space", "DOWNRIGHTFIRE"),
        ("breakout", "up left", "LEFT"),
        ("gymnax:Breakout-MinAtar", "right", "RIGHT"),
    ],
)
def test_keys_choose_the_action_that_does_the_most_of_them(game, keys, name):
    if "gymnax" in str(game):
        pytest.importorskip("gymnax")
    spec, keyboard = envs.make(game).spec if isinstance(game, str) else game, Keyboard(lambda: set(keys.split()))
    keyboard.prepare(spec, 1)
    assert action_names(spec)[keyboard.act(None, None, None)[0][0]] == name


def test_a_bar_is_as_long_as_its_probability():
    def bars(chances):
        picture = Panel(ARENA).beside(np.zeros((160, 160, 3), np.uint8), Choice(8, np.log(chances), True))
        return (picture == (90, 130, 190)).all(-1).sum(1).max()

    assert bars([0.8, *[0.025] * 8]) == pytest.approx(2 * bars([0.4, *[0.075] * 8]), abs=2)


def test_no_game_and_no_display_are_named(jaxcade, monkeypatch):
    assert "name a game" in jaxcade("play", status=2)
    monkeypatch.setenv("SDL_VIDEODRIVER", "none-such")
    assert "cannot open a window" in jaxcade("play pong", status=2)
