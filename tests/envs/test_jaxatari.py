import ast
import shutil
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from jaxcade import envs
from jaxcade.envs import functional
from jaxcade.envs.functional import jaxatari, sprites
from jaxcade.handlers import GameHandler
from jaxcade.learners import DQNLearner, DQNTester

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_sprites")]
FIXED = envs.AtariProtocol(sticky=0, noop_max=0)


def watch(env, steps, action=0):
    env.reset()
    return np.stack([env.step(np.full(env.num_envs, action)).observation for _ in range(steps)])


def test_every_game_that_counts_lives_does_so_under_a_name_that_we_know():
    """From the source, as most games cannot be built without their sprites."""
    from jaxtari import core

    for module in core.GAME_MODULES.values():
        classes = [
            each
            for each in ast.walk(ast.parse(Path(find_spec(module).origin).read_text()))
            if isinstance(each, ast.ClassDef)
        ]
        fields = {
            line.target.id
            for each in classes
            if "State" in each.name
            for line in each.body
            if isinstance(line, ast.AnnAssign)
        }
        if counters := {name for name in fields if "lives" in name.split("_")}:
            assert jaxatari.lives_of(dict.fromkeys(counters, 3)) == 3, (module, counters)
    assert jaxatari.lives_of({"enemy": {"lives": 9}, "player_lives": 2}) == 2 and not jaxatari.lives_of({"score": 1})


def test_a_step_is_four_frames_of_the_bare_game_and_a_game_runs_to_21():
    game = jaxatari.Game.named("pong").build(small=False)
    env, state, score = envs.make("jaxatari-objects:Pong", protocol=FIXED), game.reset()[1], 0
    env.reset()
    for action in np.random.randint(6, size=30):
        step = env.step([action])
        for _ in range(4):
            objects, state, *_ = game.step(state, action)
        score += step.reward[0]
        np.testing.assert_allclose(step.observation[0, [1, 16]], [objects.player.y / 210, objects.ball.x / 160], 1e-6)
    while not step.terminated:
        step = env.step([0])
        score += step.reward[0]
    assert step.successor[0, -1] == 1 and score == round(21 * step.successor[0, -2]) - 21
    assert (env.spec.id, env.spec.actions) == ("jaxatari-objects:pong", (0, 1, 3, 4, 11, 12))


def test_a_mod_changes_the_game_and_the_usual_rules_give_variety():
    env = envs.make("jaxatari-objects:pong+Shift_Player", 8)
    seen = watch(env, 30, action=2)
    assert env.spec.id == "jaxatari-objects:pong+shift_player" and "sticky actions 0.25" in env.spec.protocol
    assert (seen[..., 0] != 140 / 160).all() and len(set(seen[-1, :, 16])) > 3


def test_a_legacy_learner_plays_the_pixels_and_its_weights_name_the_sprites(no_sprites, tmp_path, caplog):
    jaxatari._plain_storage.cache_clear()
    jaxatari.Game.build.cache_clear()
    learner = DQNLearner(4, 6)
    handler = GameHandler("jaxatari:pong", False, 4, learner)
    assert [record.message.count("python -m jaxtari.install_sprites") for record in caplog.records] == [1]
    handler.run_one_game(learner, max_episode_frame=420)
    frame = learner.exp_handler.imgs[20]
    assert learner.cnn.updates and len(np.unique(frame[14:76])) >= 4  # the field, two paddles and the ball
    assert not (no_sprites / "data").exists() and list(no_sprites.glob("cache/jaxcade/*/sprites/pong/ball.npy"))

    learner.save(tmp_path / "weights")
    tester = DQNTester(4, 6, tmp_path / "weights")
    spec = envs.EnvSpec.from_json(tester.cnn.environment)
    assert "plain-1 sprites" in spec.protocol
    tester.check_env(replace(spec, sprites="installed"))
    assert "know plain-1 sprites" in caplog.records[-1].message


def test_a_users_own_sprites_are_used(tmp_path, monkeypatch):
    shutil.copytree(sprites.plain_storage("pong"), tmp_path / "jaxtari")
    np.save(tmp_path / "jaxtari/sprites/pong/background.npy", np.full((210, 160, 4), [1, 2, 3, 255], np.uint8))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    env = functional.GymnasiumEnv(functional.make("jaxatari-objects:pong", protocol=FIXED), "rgb_array")
    check_env(env)
    assert env.render()[100, 50].tolist() == [1, 2, 3] and jaxatari.Game.named("pong").sprites == "installed"


@pytest.mark.parametrize(
    ("name", "features", "actions"), [("freeway+bikes", 88, 3), ("seaquest", 284, 18), ("kangaroo", 440, 18)]
)
def test_the_other_games_load_on_plain_shapes(name, features, actions):
    """Traced only, as two of them take minutes to compile."""
    env = envs.make(f"jaxatari-objects:{name}")
    state = jax.eval_shape(env.games.init, jax.random.PRNGKey(0))[0]
    assert env.spec.observation.shape == (features,) and len(env.spec.actions) == actions
    assert jax.eval_shape(env.games.render, state).shape == (210, 160, 3)


@pytest.mark.parametrize(
    ("name", "message"),
    [("breakout", "install_sprites"), ("pnog", "Did you mean pong"), ("pong+lazy", "mod of pong"), ("", "unknown")],
)
def test_mistakes_are_named(name, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        envs.make(f"jaxatari:{name}")
