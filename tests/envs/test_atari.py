import shutil

import numpy as np
import pytest
from ale_py import roms

from jaxcade import envs
from jaxcade.envs.atari.games import find_game, game_names
from jaxcade.envs.observations.screens import crop_early, crop_legacy, shrink

both_emulators = pytest.mark.parametrize("exact", [False, True], ids=["threaded", "exact"])


@pytest.mark.parametrize(
    ("name", "game", "sticky"),
    [
        ("pong", "pong", 0.25),
        ("ale:space_invaders", "space_invaders", 0.25),
        ("SpaceInvaders", "space_invaders", 0.25),
        ("ALE/Pong-v5", "pong", 0.25),
        ("PongNoFrameskip-v4", "pong", 0.0),
        ("gym:ALE/Pong-v5", "pong", 0.25),
        ("MsPacman-v0", "ms_pacman", 0.25),
    ],
)
def test_every_spelling_finds_the_game_and_its_sticky_setting(name, game, sticky):
    with envs.make(name) as env:
        assert (env.spec.id, env.spec.atari.sticky) == (f"ale:{game}", sticky)


def test_a_rom_is_known_by_its_content(tmp_path):
    shutil.copy(roms.get_rom_path("breakout"), tmp_path / "breakout.bin")
    with envs.make(bytes(tmp_path / "breakout.bin")) as env:
        assert (env.spec.id, env.spec.actions) == ("ale:breakout", (0, 1, 3, 4))


@pytest.mark.parametrize(
    ("name", "message"),
    [("pnog", "Did you mean pong"), ("CartPole-v1", "gym:CartPole-v1"), ("combat", "single-player")],
)
def test_an_unknown_game_gets_advice(name, message):
    with pytest.raises(ValueError, match=message):
        find_game(name)
    assert name not in game_names()


@pytest.mark.parametrize("content", [b"", b"not a rom" * 500])
def test_a_bad_rom_is_refused_before_the_emulator_can_exit(tmp_path, content):
    (tmp_path / "pong.bin").write_bytes(content)
    with pytest.raises(ValueError, match="not a ROM"):
        envs.make(tmp_path / "pong.bin")


@both_emulators
def test_one_step_is_four_frames(exact):
    with envs.make("pong", protocol=envs.AtariProtocol(noop_max=0, max_frames=40), exact=exact) as env:
        env.reset()
        assert [bool(env.step([0]).truncated[0]) for _ in range(10)] == [False] * 9 + [True]


@both_emulators
def test_a_game_starts_after_any_number_of_no_ops_up_to_the_limit_itself(exact):
    def starts(noop_max):
        rules = envs.AtariProtocol(noop_max=noop_max, screen="legacy")
        with envs.make("freeway", protocol=rules, exact=exact) as env:  # its traffic moves in every frame
            return {env.reset().tobytes() for _ in range(30)}

    assert [len(starts(most)) for most in (0, 1, 3)] == [1, 2, 4]


@pytest.mark.parametrize("game", ["adventure", "air_raid", "carnival"])
def test_a_tall_game_has_the_same_legacy_screen_and_picture_on_both_emulators(game):
    rules = envs.AtariProtocol(sticky=0, noop_max=0, screen="legacy")
    with envs.make(game, protocol=rules, render=True) as threaded, envs.make(game, protocol=rules, exact=True) as exact:
        threaded.reset(), exact.reset()
        for _ in range(30):
            np.testing.assert_array_equal(threaded.step([2]).observation, exact.step([2]).observation)
        assert threaded.render().shape == exact.render().shape and len(exact.render()) > 210


def test_a_cut_game_keeps_its_last_frame():
    def play(max_frames):
        with envs.make("pong", protocol=envs.AtariProtocol(noop_max=0, max_frames=max_frames)) as env:
            env.reset()
            return [env.step([2]) for _ in range(30)][-1]

    cut, going_on = play(120), play(108_000)
    assert cut.truncated[0] and not cut.terminated[0]
    # ALE takes no picture of a game's very last frame, so a moving paddle may lag a little.
    assert (cut.successor != going_on.observation).sum() < 20 < 1000 < (cut.successor != cut.observation).sum()


@both_emulators
def test_a_game_lasts_all_its_lives_and_pays_raw_points(exact):
    with envs.make("space_invaders", seed=1, exact=exact) as env:
        env.reset()
        steps = [env.step([1])]
        while not steps[-1].terminated[0]:
            steps.append(env.step([1]))
    assert sum(step.life_lost[0] for step in steps) == 2  # the third ends the game
    assert max(step.reward[0] for step in steps) >= 5


@both_emulators
def test_copies_and_seeds_differ_and_a_seed_repeats(exact):
    def play(seed):
        with envs.make("pong", 3, seed=seed, exact=exact) as env:
            env.reset()
            return np.stack([env.step(np.full(3, 2 + t % 2)).observation for t in range(40)], 1)

    first, again, other = play(0), play(0), play(1)
    np.testing.assert_array_equal(first, again)
    assert len({game.tobytes() for game in [*first, *other]}) == 6


def test_the_rendered_game_is_the_one_being_played():
    rng = np.random.default_rng(0)
    with envs.make("breakout", 2, render=True) as env:
        env.reset()
        for _ in range(150):
            frame = env.step(rng.integers(4, size=2)).observation[0]
            lit = shrink(env.render().max(-1), (84, 84))
            assert env.render().shape == (210, 160, 3)
            assert not ((frame > 20) & (lit == 0)).any()


@pytest.mark.parametrize("screen", ["pooled", "legacy"])
def test_both_emulators_play_and_show_the_same_game(screen):
    rules = envs.AtariProtocol(sticky=0, noop_max=0, screen=screen)
    threaded, exact = (envs.make("space_invaders", protocol=rules, exact=exact) for exact in (False, True))
    threaded.reset(), exact.reset()
    for action in np.random.default_rng(0).integers(6, size=(250, 1)):
        expected, step = threaded.step(action), exact.step(action)
        assert (step.reward, step.life_lost, step.ended) == (expected.reward, expected.life_lost, expected.ended)
        np.testing.assert_allclose(step.observation.astype(int), expected.observation, atol=1)


def test_an_exact_emulator_sticks_frame_by_frame():
    with envs.make("pong", protocol=envs.AtariProtocol(frame_skip=2, screen="legacy"), exact=True) as env:
        env.reset()
        held, stuck = 0, 0
        for _ in range(1000):
            env.step([0 if held else 1])
            before, held = held, env.get_state()["consoles"][0]["held"]
            stuck += held == before
    assert stuck / 1000 == pytest.approx(0.25**2, abs=0.025)


@pytest.mark.parametrize("game", ["breakout", "atlantis2"])
def test_an_exact_game_goes_on_alike_in_a_new_emulator(game):
    rules = envs.AtariProtocol(sticky=0.7, max_frames=900)
    env, heir = (envs.make(game, seed=seed, protocol=rules, exact=True) for seed in (0, 1))
    env.reset()
    rng, endings = np.random.default_rng(0), 0
    for _ in range(12):
        heir.set_state(env.get_state())
        for action in rng.integers(4, size=(40, 1)):
            np.testing.assert_equal(heir.step(action), step := env.step(action))
            endings += step.ended[0]
        heir.reset()
    assert endings >= 2


@both_emulators
def test_an_action_outside_the_set_is_refused(exact):
    with envs.make("breakout", exact=exact) as env, pytest.raises(ValueError, match="below 4"):
        env.step([4])


def test_the_legacy_screens_take_the_stated_rows():
    rows = np.arange(210, dtype=np.uint8)[:, None].repeat(160, 1)
    np.testing.assert_array_equal(crop_legacy(rows)[:, 0], 33 + np.arange(84) * 1000 // 525)
    np.testing.assert_allclose(crop_early(rows)[:, 0] * 255, np.arange(25, 197, 2), rtol=1e-6)
    assert crop_early(rows).shape == (86, 80)
