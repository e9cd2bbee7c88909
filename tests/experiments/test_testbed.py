import csv
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from jaxcade.envs import ArenaProtocol
from jaxcade.envs.arena.curriculum import curriculum
from jaxcade.envs.arena.exam import Exam
from jaxcade.experiments.run.config import read_config
from jaxcade.experiments.testbed.baselines import Braitenberg
from jaxcade.experiments.testbed.run_testbed import named_plans, play_all
from jaxcade.learners import PolicyTester
from tests.arenas import IDLE, SHARED, item, needs_shared, plan

pytestmark = [pytest.mark.slow, pytest.mark.brief]
DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def exam(tmp_path):
    food, cage = item("GoodGoal", (30, 0, 20), (2, 2, 2)), item("Wall", (20, 0, 10), (40, 5, 1))
    (tmp_path / "exam").mkdir()
    for name, arena in {
        "01-01-01": plan(food, t=250, pass_mark=1),
        "01-01-02": plan(food, cage, t=20),
        "<b>$waiting$": plan(t=20, pass_mark=-1.1),
    }.items():
        (tmp_path / "exam" / f"{name}.yaml").write_text(arena.to_yaml())


def test_the_heuristic_passes_what_it_can_reach_and_is_charted_and_filmed(jaxcade, exam):
    found = json.loads(jaxcade("testbed heuristic exam --json --video exam.gif"))
    assert (found["pass_rate"], found["arenas"]) == (2 / 3, 3)
    assert {name: each["passes"] for name, each in found["categories"].items()} == {"01 food retrieval": 1, "other": 1}
    assert found["results"][1] == {"name": "01-01-02.yaml", "score": -1, "pass_mark": 0, "steps": 20, "passed": False}
    assert imageio.imread("testbed.png").std() > 10 and imageio.imread("exam.gif").shape[1:3] == (240, 480)
    text = jaxcade("testbed heuristic exam")
    assert "01 food retrieval       50.0%       1/2" in text and "not Unity: 2019 time rule, 21 rays" in text


def test_stored_weights_play_with_their_own_senses_under_the_time_rule_asked_for(jaxcade, exam):
    found = json.loads(jaxcade(f"testbed {DATA}/weights-v5-arena.safetensors exam --json --time-rule current"))
    assert found["protocol"].endswith("current time rule, 4x4 camera, 3 rays, action repeat 2, simple physics")
    assert found["results"][2]["steps"] == 17 and found["results"][2]["passed"]


def test_each_step_is_written_and_the_paths_are_drawn(jaxcade, exam):
    found = json.loads(jaxcade("testbed braitenberg exam --json --trajectories paths.csv"))["results"]
    rows = [*csv.DictReader(Path("paths.csv").read_text().splitlines())]
    assert len(rows) == sum(each["steps"] for each in found) and found[0]["passed"]
    won = rows[: found[0]["steps"]]
    assert sum(float(row["reward"]) for row in won) == pytest.approx(found[0]["score"], abs=1e-3)
    assert [row["touched"] for row in won[-2:]] == ["", "GoodGoal"]
    assert np.hypot(float(won[-1]["x"]) - 30, float(won[-1]["z"]) - 20) < 1.5
    assert imageio.imread("paths.png").std() > 10


def test_arenas_are_played_in_order_and_shown_without_an_agent(jaxcade, exam):
    Path("timed").mkdir()
    for name, steps in {"a": 6, "b": 2, "c": 4}.items():
        Path("timed", f"{name}.yaml").write_text(plan(t=steps).to_yaml())
    line = f"eval {DATA}/weights-v5-arena.safetensors --env arena:timed --in-order --episodes 4"
    jaxcade(f"{line} --trajectories paths.csv")
    last_steps = {row["episode"]: row["step"] for row in csv.DictReader(Path("paths.csv").read_text().splitlines())}
    assert last_steps == {"1": "3", "2": "1", "3": "2", "4": "3"}  # these weights repeat each action
    jaxcade("show exam")
    assert imageio.imread("arena.png").std() > 10


@needs_shared
def test_the_most_crowded_competition_arenas_run():
    plans = sorted(named_plans(SHARED / "competition").values(), key=lambda each: -sum(i.count for i in each.items))
    crowded = Exam(plans[:8], np.zeros((8, 2), "u4"), ArenaProtocol(resolution=0))
    crowded.reset()
    steps = [crowded.step([IDLE] * 8) for _ in range(30)]
    assert not steps[-1].ended.any() and abs(steps[-1].observation["velocity"]).max() < 0.1


@needs_shared
def test_the_published_heuristic_catches_rolling_food_when_it_did_on_unity():
    on_unity = dict(csv.reader((SHARED / "unity_braitenberg.csv").read_text().splitlines()))
    plans = {}
    for task in "01-18", "02-29", "07-24", "08-13", "08-14":
        for variant in "01", "02":
            plans |= named_plans(SHARED / "competition" / f"{task}-{variant}.yaml")
    played = play_all(plans, Braitenberg(0), replace(Braitenberg.protocol, time_rule="current"), 0)
    expected = {name: float(on_unity[Path(name).stem]) for name in plans}
    assert {each.name: each.score for each in played} == pytest.approx(expected, abs=0.06)


def test_shaped_rewards_are_learned_from_and_never_scored(jaxcade):
    line = "train ppo gym:CartPole-v1 --steps 1536 --warmup-steps 1 --learning-rate 1e-12"
    line += " --no-scale-rewards --no-separate-value"  # either would hide the size of the rewards
    jaxcade(f"{line} --out raw")
    jaxcade(f"{line} --out shaped --step-penalty 0.5 --reward-scale 100")
    scores, losses = {}, {}
    for run in "raw", "shaped":
        scores[run] = [row.split(",")[2] for row in Path(run, "episodes.csv").read_text().splitlines()]
        losses[run] = json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])["value_loss"]
    assert scores["raw"] == scores["shaped"] and losses["shaped"] / losses["raw"] == pytest.approx(50**2, 0.2)
    assert read_config(Path("shaped/config.toml"))["reward_scale"] == 100


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("testbed randm exam", "randm is no run folder, weights file or baseline (random, heuristic, braitenberg)"),
        ("testbed random nowhere", "there is no arena file or folder 'nowhere'"),
        ("testbed random exam --time-rule 2020", "time_rule"),
        ("testbed random exam --chart no/chart.png", "in an existing folder"),
        (f"testbed {DATA}/run-v1/best.safetensors exam", "was not trained on arena:PATH"),
        (f"eval {DATA}/weights-v5-arena.safetensors --env pong", "are for Animal-AI, and not for pong"),
        ("train dqn pong --resolution 64", "resolution is for arena:PATH"),
        ("train dqn pong --guidance 0.02", "guidance is for arena:PATH"),
        ("train dqn arena:exam --guidance 0.02 --in-order", "without level_replay or guidance"),
        ("train dqn pong --level-replay", "level_replay is for arena:PATH"),
        ("train dqn arena:exam --resolution 2", "resolution must be a whole number from 4 to 512"),
        ("train dqn arena:exam --player unity", "player is for animalai:PATH"),
        ("train dqn animalai:exam", "add --player EXE"),
    ],
)
def test_a_mistake_gets_one_message(jaxcade, exam, line, message):
    assert message in jaxcade(line, status=2) and not Path("runs").exists()


def test_the_shipped_agent_finds_food(jaxcade):
    Path("food.yaml").write_text("arenas: {0: {t: 100, items: [{name: GoodGoal, sizes: [{x: 2, y: 2, z: 2}]}]}}")
    result = json.loads(jaxcade("eval pretrained:arena --env arena:food.yaml --episodes 8 --json"))
    assert min(result["scores"]) > 1  # running out of time scores -1
    assert "Did you mean arena?" in jaxcade("eval pretrained:arenas", status=2)


def test_the_olympic_agent_gets_past_barriers_that_it_has_never_seen(jaxcade):
    Path("new").mkdir()
    for number, arena in enumerate(curriculum("barriers", seed=1_000, arenas=32)):
        Path("new", f"{number}.yaml").write_text(arena.to_yaml())
    assert json.loads(jaxcade("testbed pretrained:olympics new --json"))["pass_rate"] > 0.6


@pytest.mark.exhaustive
def test_its_script_stops_and_goes_on(tmp_path):
    script, saved = Path(__file__).parents[2] / "benchmarks/arena_agent.py", []
    for steps in "16384", "32768":
        subprocess.run([sys.executable, script, tmp_path, "--steps", steps], check=True)
        saved.append(PolicyTester(1, 9, tmp_path / "agent.safetensors").cnn.get_parameters())
    assert 0 < max(abs(new - old).max() for old, new in zip(*saved, strict=True)) < 0.05
