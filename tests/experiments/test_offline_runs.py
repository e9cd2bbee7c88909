"""`eval --record`, then `train bc` and `train iql`."""

import json
import os
import shutil
from pathlib import Path

import imageio.v3 as imageio
import pytest

from jaxcade import envs, train
from jaxcade.experiments.run.config import read_config
from jaxcade.handlers.loops.offline.recording import Recording
from tests.every_learner import record
from tests.kill_drill import logged
from tests.toys import Counter, Scripted

DATA = Path(__file__).parents[1] / "data"
POLE = f"gym:CartPole-v1 --dataset {DATA}/dataset-v1 --hidden-units 8 --eval-episodes 2"
pytestmark = pytest.mark.brief


def test_two_evaluations_add_up_in_one_dataset_which_the_run_then_depends_on(jaxcade):
    results = [json.loads(jaxcade(f"eval {DATA}/run-v1 --episodes 3 --record set --json --seed {s}")) for s in (0, 1)]
    assert sorted(Recording("set").lengths) == sorted(results[0]["lengths"] + results[1]["lengths"])
    out = jaxcade("train bc gym:CartPole-v1 --dataset set --steps 1280 --eval-every 640 --eval-episodes 2 --out run")
    games, metrics = logged("run")
    assert [step for step, _, _ in games] == [640, 640, 1280, 1280] and metrics[-1]["updates"] == 20
    assert metrics[-1]["eval_score"] == (games[2][1] + games[3][1]) / 2 and "training games" not in out

    jaxcade(f"eval {DATA}/run-v1 --episodes 1 --record set")
    assert "no longer holds the games" in jaxcade("resume run --steps 2000", status=2)


def test_a_score_stops_an_offline_run(jaxcade):
    out = jaxcade(f"train iql {POLE} --stop-at-score 1 --eval-every 128 --eval-episodes 10")
    assert "Reached a score of 1 after 256 steps" in out


def test_the_dataset_decides_how_the_game_is_seen(jaxcade):
    shutil.copy(DATA / "weights-v2-ram.safetensors", "ram")
    jaxcade("eval ram --episodes 1 --epsilon 1 --record set")
    game = Recording("set").spec.id.removeprefix("ale-ram:")
    jaxcade(f"train bc {game} --dataset set --steps 64 --hidden-units 8 --eval-episodes 1 --out run")
    assert read_config(Path("run/config.toml"))["network"] == "mlp"


@pytest.mark.parametrize("run", ["run-v1", "run-v1-a3c", "run-v1-pqn"])
def test_a_video_shows_the_values_beside_the_game(jaxcade, monkeypatch, run):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    for name, flag in ("plain", ""), ("wide", "--show-values"):
        jaxcade(f"eval {DATA / run} --episodes 1 --video {name}.gif {flag}")
    plain, wide = (imageio.imread(f"{name}.gif", index=0) for name in ("plain", "wide"))
    assert wide.shape[0] == plain.shape[0] and wide[:, plain.shape[1] :].std() > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train bc pong", "bc needs --dataset DIR"),
        ("train iql pong --dataset nowhere", "nowhere is not a dataset"),
        (f"train dqn {POLE}", "only with bc or iql"),
        (f"train bc {POLE} --loop host", "only with bc or iql"),
        (f"train bc {POLE} --preset legacy", "only the preset fast"),
        (f"train bc pong --dataset {DATA}/dataset-v1", "and the environment has the shape (84, 84)"),
        (f"eval {DATA}/run-v1 --show-values", "no effect without --video"),
        (f"eval {DATA}/run-v1 --record {DATA}/run-v1/config.toml", "is a file"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, line, message):
    assert message in jaxcade(line, status=2) and not Path("runs").exists()


def test_an_mp4_is_written_without_forking(jaxcade, monkeypatch):
    forks = []
    os.register_at_fork(before=lambda: forks.append(None))
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    jaxcade(f"eval {DATA}/run-v1 --episodes 1 --video game.mp4")
    assert Path("game.mp4").stat().st_size > 0 and not forks


@pytest.mark.parametrize("asked", [False, True])
def test_the_best_weights_are_chosen_by_playing_only_if_that_is_asked(asked, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    games = []

    class Fading(Counter):
        """Each game pays less than the one before, and only one copy can be open."""

        def step(self, action):
            observation, _, *rest = super().step(action)
            games.append(self)
            return observation, -len(games), *rest

    record("set", envs.make(Counter), Scripted(), 2)
    options = {"eval_every": 20_000} if asked else {}
    run = train("bc", Fading, dataset="set", steps=40_960, batch_size=4_096, num_envs=1, network="linear", **options)
    assert (Path(run, "best.safetensors").read_bytes() == Path(run, "weights.safetensors").read_bytes()) != asked
    assert len(set(games)) == 1
