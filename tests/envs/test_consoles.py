import gymnasium.utils.env_checker
import imageio.v3 as imageio
import jax
import numpy as np
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.envs.consoles import Console, Reward
from jaxcade.experiments.viewing.keyboard import Keyboard
from jaxcade.handlers import StateFolder
from tests import roms

pytest.importorskip("pyboy", reason="needs the gameboy extra")
pytest.importorskip("cynes", reason="needs the nes extra")
both = pytest.mark.parametrize("console", ["gameboy", "nes"])


def toward_the_block(frames):
    brightness = np.abs(frames - np.median(frames)).mean(1)
    return np.where(brightness.argmax(1) < brightness.shape[1] / 2, 1, 2)


@both
def test_a_game_pays_ends_and_is_cut_by_its_description(console, tmp_path):
    env = envs.make(roms.chase(tmp_path, console), 2)
    frames, steps, sides = env.reset(), [], set()
    for _ in range(20):
        right, wrong = toward_the_block(frames) * [1, -1] + [0, 3]
        steps.append(step := env.step(np.array([right, wrong])))
        frames, sides = step.observation, sides | {right}
    assert np.sum([step.reward for step in steps], 0).tolist() == [20, 0] and sides == {1, 2}
    assert [step.truncated[0] for step in steps] == [False] * 19 + [True]
    assert [step.terminated[1] for step in steps[:6]] == [False, False, True] * 2
    assert env.final_infos[0] == {"hits": 20, "misses": 0} and env.time_limit == 20
    gymnasium.utils.env_checker.check_env(Console(tmp_path / "chase.rom"), skip_render_check=True)


@both
def test_games_go_on_exactly_from_a_saved_state_in_other_processes(console, tmp_path):
    actions, game = np.random.randint(3, size=(24, 2)), roms.chase(tmp_path, console)
    with envs.make(game, 2) as env, envs.make(game, 2, seed=1, processes=2) as other:
        env.reset()
        list(map(env.step, actions[:4]))
        StateFolder(tmp_path / "state").save(env=env)
        StateFolder(tmp_path / "state").restore(env=other)
        for each in actions[4:]:
            jax.tree.map(np.testing.assert_array_equal, env.step(each), other.step(each))
    (tmp_path / "chase.toml").write_text((tmp_path / "chase.toml").read_text().replace("above = 2", "above = 3"))
    with pytest.raises(ValueError, match="the ROM, its start or its description has changed"):
        StateFolder(tmp_path / "state").restore(env=envs.make(game, 2))


@pytest.mark.slow
@pytest.mark.parametrize("console", ["gameboy", pytest.param("nes", marks=pytest.mark.exhaustive)])
def test_dqn_learns_the_little_game_and_is_filmed(console, tmp_path):
    quick = {"steps": 1_600, "warmup_steps": 200, "update_period_steps": 8, "n_step": 1, "discount": 0.5}
    run = jaxcade.train("dqn", roms.chase(tmp_path, console), out=tmp_path / "run", **quick)
    assert jaxcade.evaluate(run, episodes=4, video=tmp_path / "a.gif").mean > 15  # random play has 3
    assert len(imageio.imread(tmp_path / "a.gif")) > 1


def test_mario_is_paid_for_going_right_and_loses_by_the_clock_and_by_dying(tmp_path):
    start = {0x6D: 1, 0x86: 250, 0x7F8: 4, 0x7F9: 0, 0x7FA: 0, 0x75A: 2, 0x0E: 8}
    ahead = {0x6D: 2, 0x86: 4, 0x7F8: 3, 0x7F9: 9, 0x7FA: 9}
    rom = roms.writer(tmp_path / "rom", "nes", left=start, right=ahead, up={0x0E: 0x0B, 0x75A: 0xFF})
    env = Console(rom, "Super Mario Bros")
    env.reset(seed=0)
    steps = [env.step(env.action_names.index(name)) for name in ("LEFT", "RIGHT+A", "UP", "NOOP")]
    assert [step[1:3] for step in steps] == [(0, False), (10 - 1, False), (-15, True), (0, True)]
    assert (steps[1][4]["x"], steps[1][4]["clock"]) == (516, 399)
    keyboard = Keyboard(lambda: {"right", "x", "z"})
    keyboard.prepare(envs.make(lambda: env).spec, 1)
    assert env.action_names[keyboard.act(None, None, None)[0][0]] == "RIGHT+B+A"


def test_pokemon_is_paid_for_places_events_and_its_party(tmp_path):
    party = {0xD163: 1, 0xD16D: 10, 0xD18E: 20, 0xD18C: 5, 0xD17B: 100, 0xD2F7: 1}
    stronger = {0xD16D: 20, 0xD18C: 99, 0xD747: 3}
    rom = roms.writer(tmp_path / "rom", "gameboy", left=party, right={0xD35E: 1, 0xD362: 7}, up=stronger)

    class Steps(Reward):
        def start(self, memory):
            return 0

        def step(self, memory, remembered):
            return 100 * remembered, remembered + 1

    env = Console(rom, "pokemon-red", rewards=[Steps()])
    env.reset(seed=0)
    names = "LEFT", "RIGHT", "RIGHT", "UP"
    paid = [env.step(env.action_names.index(name))[1] - 100 * at for at, name in enumerate(names)]
    assert paid == pytest.approx([5 * 0.25 + 0.3 + 0.2, 0.125 + 0.005, 0, 2 + (14 - 5) * 0.25 + 0.1])


@both
def test_a_game_starts_from_a_saved_state(console, tmp_path):
    roms.chase(tmp_path, console)
    (played := Console(tmp_path / "chase.rom")).reset(seed=0)
    numbers = played.step(1)[4]
    (tmp_path / "start").write_bytes(played.emulator.save())
    assert Console(tmp_path / "chase.rom", state=tmp_path / "start").reset()[1] == numbers != {"hits": 0, "misses": 0}
    for name in "start", "chase.rom":
        (tmp_path / name).write_bytes(b"short")
        with pytest.raises(ValueError, match=f"cannot read .*{name}"):
            Console(tmp_path / "chase.rom", state=tmp_path / "start")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"left"', '"lfet"', "Did you mean left"),
        ("noop_max", "nop_max", "Did you mean noop_max"),
        ('rise = "hits"', 'rise = "score"', "unknown number 'score'"),
        ('rise = "hits"', 'built_in = "os:system"', "unknown built-in reward"),
        ("hits = 0", "hits = 65536", "an address must be"),
        ("hold_frames = 1", "hold_frames = 9", "hold_frames must be"),
        ('console = "nes"', "", "lacks console"),
        ('console = "nes"', 'console = "Game Boy"', "not for nes"),
        ("above = 2", 'above = "x"', "wrong kind"),
    ],
)
def test_a_mistake_in_a_description_is_named(old, new, message, tmp_path):
    game, file = roms.chase(tmp_path, "nes"), tmp_path / "chase.toml"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        envs.make(game)
