import csv
import json
import os
import pickle
import pty
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import imageio.v3 as imageio
import numpy as np
import pytest

from jaxcade.experiments.commands.compilation_cache import trim
from jaxcade.experiments.run.config import read_config
from jaxcade.networks import CNN

ROOT = Path(__file__).parents[2]
CATCH = "gym:tests.toys:Catch-v0"
BRIEF = "--steps 400 --warmup-steps 200 --log-every 100"
SCRIPT = [sys.executable, str(ROOT / "experiments" / "dqn.py")]


@pytest.fixture(scope="module")
def pong(tmp_path_factory):
    """A short run on the real emulator, by the script, in a process of its own."""
    run = tmp_path_factory.mktemp("pong") / "run"
    flags = "pong --sticky 0 --num-envs 2 --steps 2400 --warmup-steps 2000 --log-every 1000"
    done = subprocess.run([*SCRIPT, *flags.split(), "--out", run], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "steps/s" in done.stderr and "\x1b" not in done.stderr
    assert "no sticky actions" in done.stdout
    return run


def metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]


def games(run):
    with Path(run, "episodes.csv").open() as file:
        return [(row["step"], row["score"], row["length"]) for row in csv.DictReader(file)]


@pytest.mark.slow
def test_a_run_folder_holds_it_all(pong):
    names = {
        "config.toml",
        "episodes.csv",
        "metrics.jsonl",
        "weights.safetensors",
        "best.safetensors",
        "curve.png",
        "state",
    }
    assert {path.name for path in pong.iterdir() if "tfevents" not in path.name} == names
    assert next(pong.glob("*tfevents*")).stat().st_size > 100
    assert (pong / "episodes.csv").read_text().startswith("step,seconds,score,length\n")
    assert games(pong) and all(float(score) < -15 for _, score, _ in games(pong))
    assert [line["step"] for line in metrics(pong)] == [1000, 2000, 2400]
    assert metrics(pong)[-1].keys() >= {
        "seconds",
        "updates",
        "target_copies",
        "loss",
        "epsilon",
        "steps_per_second",
    }
    assert tomllib.loads((pong / "config.toml").read_text()).items() >= {"sticky": 0, "network": "pooled"}.items()
    assert imageio.imread(pong / "curve.png").std() > 0


@pytest.mark.slow
def test_the_config_repeats_an_atari_run_bit_for_bit(jaxcade, pong):
    jaxcade(f"train --config {pong}/config.toml --out again")
    jaxcade(f"train dqn pong --config {pong}/config.toml --seed 1 --out other")
    weights = [Path(run, "weights.safetensors").read_bytes() for run in (pong, "again", "other")]
    assert weights[0] == weights[1] != weights[2]
    assert games(pong) == games("again")


@pytest.mark.slow
@pytest.mark.parametrize("video", ["game.gif", "game.MP4"])
def test_eval_needs_only_the_weights_and_films_the_first_game(jaxcade, pong, video, monkeypatch):
    shutil.copy(pong / "weights.safetensors", "lone")
    result = json.loads(jaxcade(f"eval lone --episodes 2 --json --video {video}"))
    assert result["interval"][0] <= result["mean"] == np.mean(result["scores"]) <= result["interval"][1]
    assert "ale:pong, no sticky actions" in result["protocol"]
    monkeypatch.setenv("IMAGEIO_FFMPEG_NO_PREVENT_SIGINT", "1")  # or reading forks, which gRPC may crash
    pictures = sum(1 for _ in imageio.imiter(video))
    assert result["lengths"][0] * 0.8 < pictures <= result["lengths"][0]  # a GIF merges equal pictures


def test_legacy_weights_evaluate_and_fine_tune_on_the_legacy_screen(jaxcade):
    Path("old.pkl").write_bytes(pickle.dumps(CNN((None, 4, 84, 84), 4).get_parameters()))
    assert "--env" in jaxcade("eval old.pkl", 2)
    assert "over 2 games" in jaxcade("eval old.pkl --env breakout --episodes 2 --epsilon 0.5 --flip-kernels")
    jaxcade("train dqn breakout --load old.pkl --steps 10 --num-envs 1 --out run")
    assert CNN.from_file("run/weights.safetensors").environment["atari"]["screen"] == "legacy"


@pytest.mark.slow
def test_stopping_at_a_score_then_fine_tuning(jaxcade):
    out = jaxcade(f"train dqn {CATCH} --stop-at-score 0.9 --steps 40000 --out first")
    assert "Reached a score" in out
    assert np.mean([float(score) for _, score, _ in games("first")[-20:]]) >= 0.9
    assert f"--env {CATCH}" in jaxcade("eval first", 2)

    jaxcade(f"train dqn {CATCH} {BRIEF} --load first --eval-every 200 --eval-episodes 40 --out second")
    scores = {line["step"]: line["eval_score"] for line in metrics("second") if "eval_score" in line}
    assert scores.keys() == {200, 400} and min(scores.values()) > 0.6
    assert "hidden_units = " in jaxcade(f"train dqn {CATCH} --load first --hidden-units 7", 2)


def test_periodic_evaluation_does_not_change_training(jaxcade):
    jaxcade(f"train dqn {CATCH} {BRIEF} --out plain")
    jaxcade(f"train dqn {CATCH} {BRIEF} --out watched --eval-every 100")
    assert Path("plain/weights.safetensors").read_bytes() == Path("watched/weights.safetensors").read_bytes()


def test_a_users_own_learner_and_network(jaxcade):
    assert "game over" in jaxcade(f"train tests.toys:Chatty {CATCH} {BRIEF} --network tests.toys:TinyBody --out run")
    assert "--network tests.toys:TinyBody" in jaxcade(f"eval run --env {CATCH}", 2)
    assert "Mean score" in jaxcade(f"eval run --env {CATCH} --network tests.toys:TinyBody")


def test_runs_without_a_name_never_collide(jaxcade):
    for _ in range(2):
        jaxcade("train dqn gym:CartPole-v1 --steps 8")
    assert sorted(os.listdir("runs")) == ["dqn-gym-cartpole-v1-1", "dqn-gym-cartpole-v1-2"]


@pytest.mark.parametrize(
    "line",
    [
        "--config ppo.toml --epochs 0",
        "--seed 1 ppo pong --epochs 0",
        "--out dqn --layer-norm PPO pong --epochs 0",
        "--seed 1 jaxcade.learners:PPOLearner pong --epochs 0",
    ],
)
def test_the_learners_flags_are_known_wherever_its_name_is(jaxcade, line):
    Path("ppo.toml").write_text('algorithm = "ppo"\nenv = "pong"')
    assert "epochs must be from 1" in jaxcade(f"train {line}", 2)


def test_our_scripts_do_not_hide_a_users_module(tmp_path):
    (tmp_path / "novelty.py").write_text("raise SystemExit(7)")
    command = [sys.executable, ROOT / "experiments" / "__main__.py", "train", "novelty:Mine", "pong"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 7


def test_envs_lists_the_games(jaxcade):
    assert {"pong", "space_invaders", "gym:CartPole-v1"} <= set(jaxcade("envs").split())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train dqn pnog", "Did you mean pong?"),
        ("train dqm pong", "Did you mean dqn?"),
        ("train dqn", "name an algorithm and an environment"),
        ("train dqn gym:Pendulum-v1", "1 continuous action. These learners can play it: sac"),
        ("train dqn gym:CartPol-v1", "CartPole"),
        ("train dqn gym:no_such_module:Game-v0", "no_such_module"),
        ("train dqn gym:CartPole-v1 --sticky 0.25", "for Atari"),
        ("train dqn pong --lerning-rate 1", "Did you mean --learning-rate?"),
        ("train dqn pong --discount 2", "discount must be from 0 to 1"),
        ("train dqn pong --steps many", "steps must be a whole number"),
        ("train dqn pong --num-envs 0", "num_envs must be from 1"),
        ("train dqn pong --priority-alpha 1", "no setting --priority-alpha"),
        ("train prioritized pong --priority-alpha 2", "from 0 to 1"),
        ("train prioritized gym:CartPole-v1 --preset rainbow --value-max -200", "below value_max"),
        ("train novelty pong --bonus counts", "Did you mean count?"),
        ("train evolve gym:CartPole-v1 --population 7", "must be even"),
        ("train evolve gym:CartPole-v1 --strategy ga --parents 32", "fewer than the population"),
        ("train evolve gym:CartPole-v1 --preset nature", "only the preset fast"),
        ("train evolve gym:CartPole-v1 --population 65536 --network mlp --hidden-units 1024", "Lower population"),
        ("train evolve ale-ram:pnog", "Did you mean pong?"),
        ("train dqn pong --preset fats", "Did you mean fast?"),
        ("train dqn pong --num-envs 1 --replay-capacity 1e10", "GB of memory"),
        ("train dqn pong --config missing.toml", "missing.toml: No such file"),
        ("train dqn pong --config typo.toml", "Did you mean batch_size?"),
        ("train dqn pong --out {run}", "already holds a run"),
        ("train dqn pong --out typo.toml", "is a file"),
        ("train dqn pong --num-envs 1 --eval-every 9 --eval-episodes 1 --eval-env breakout", "for 6 actions"),
        ("train tests.toys:Stubborn pong", "*args and **kwargs"),
        ("train tests.toys:Catch pong", "not a subclass"),
        ("train tests.toys:Chatty pong --num-envs 2", "overrides game_over"),
        ("train dqn gym:./game.py:Game-v0", "not a file's path"),
        ("train dqn pong --config {run}/config.toml --preset nature", "leave out --preset"),
        ("train dqn gym:CartPole-v1 --replay-capacity 10", "at least"),
        ("train dqn pong --flip-kernels", "without --load"),
        ("train dqn pong --out=", "--out is empty"),
        ("train dqn gym:CartPole-v1 --exact", "exact is for Atari"),
        ("resume missing", "not a run folder"),
        ("resume {run} --steps lots", "steps must be a whole number"),
        ("resume {run} --seed 1", "no setting --seed"),
        ("eval ~nobody-at-all/run", "no weights file"),
        ("eval {run} --network nature", "leave out --network"),
        ("eval missing", "no weights file missing"),
        ("eval .", "holds neither"),
        ("eval cut", "truncated"),
        ("eval typo.toml", "not a weights file"),
        ("eval {run} --episodes 1 --env breakout", "for 6 actions, and ale:breakout has 4"),
        ("eval {run} --video game.avi", ".gif or .mp4"),
        ("eval {run} --video nowhere/game.gif", "existing folder"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(jaxcade, pong, line, message):
    def files():
        return {path: path.read_bytes() for folder in (pong, Path()) for path in folder.rglob("*") if path.is_file()}

    Path("typo.toml").write_text("bach_size = 3")
    Path("cut").write_bytes((pong / "weights.safetensors").read_bytes()[:50_000])
    before = files()
    [error] = jaxcade(line.format(run=pong), status=2).splitlines()
    assert message in error
    assert files() == before


def test_a_nan_loss_stops_the_run_and_keeps_good_weights(jaxcade):
    assert "the loss turned NaN" in jaxcade("train dqn gym:tests.toys:Overpaying-v0 --out run", 1)
    assert "Mean score" in jaxcade(f"eval run --env {CATCH}")


def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [*SCRIPT, "gym:CartPole-v1", "--minutes", "5", "--out", tmp_path]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        while b"left 0" not in screen:
            screen += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    os.close(ours)
    assert b"\x1b[" in screen


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "config.toml").write_bytes('# café\r\nBatch-Size = 8\r\nENV = "pong"\r\n'.encode(encoding))
    assert read_config(tmp_path / "config.toml") == {"batch_size": 8, "env": "pong"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 70_000, "64 KiB"),
        ("[learner]\nseed = 1", "a table"),
        ("seed = 1\nSeed = 2", "twice"),
        ("seed = ", "not valid TOML"),
        ("format_version = 5", "upgrade"),
    ],
    ids=range(6),
)
def test_a_bad_config_is_refused(tmp_path, text, message):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_config(tmp_path / "config.toml")


def test_a_version_1_run_folder_still_evaluates_and_repeats(jaxcade):
    run = ROOT / "tests" / "data" / "run-v1"
    assert "gym:CartPole-v1" in jaxcade(f"eval {run}")
    jaxcade(f"train --config {run}/config.toml --out again")
    assert read_config(Path("again/config.toml")).items() >= read_config(run / "config.toml").items()


def test_a_closed_pipe_ends_eval_quietly_and_the_video_is_still_written(pong, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-um", "jaxcade", "eval", pong, "--episodes", "1", "--video", tmp_path / "a.mp4"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")
    assert (tmp_path / "a.mp4").stat().st_size > 1000


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_compiled_programs_are_kept_privately_and_damaged_ones_do_no_harm(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    environment |= {"XDG_CACHE_HOME": str(tmp_path), "PYTHONWARNINGS": ""}

    def train(out):
        command = [*SCRIPT, "gym:CartPole-v1", *BRIEF.split(), "--out", tmp_path / out]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
        assert done.stderr.count("compilation cache") == (out == "second")
        return (tmp_path / out / "weights.safetensors").read_bytes()

    weights = train("first")
    (folder,) = tmp_path.glob("jaxcade/compiled-*")
    assert folder.stat().st_mode & 0o077 == 0
    next(folder.glob("jit_q_step-*-cache")).write_bytes(b"torn")
    assert train("second") == weights
    assert next(folder.glob("jit_q_step-*-cache")).read_bytes() != b"torn"


def test_a_full_cache_loses_the_programs_that_were_used_least_recently(tmp_path):
    for used, name in enumerate("cab"):
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (used, 0))
    trim(tmp_path, 25)
    assert sorted(os.listdir(tmp_path)) == ["a", "b"]
