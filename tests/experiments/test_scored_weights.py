"""`best.safetensors` and a stop at a score rest on games that those very weights played."""

import json
import shutil
import signal
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from jaxcade import evaluate, resume, train
from jaxcade.envs.functional import Info, JaxEnv
from jaxcade.experiments.run import evaluator
from jaxcade.experiments.run.scorer import Scorer
from jaxcade.experiments.run.training import Training
from tests.kill_drill import ROOT, logged

pytestmark = pytest.mark.brief


class Restless(JaxEnv):
    """Pays for each change of action, and shows nothing. Random play scores 4.5, and any greedy policy 0."""

    observation_space = spaces.Box(0, 1, (2,), np.float32)
    action_space = spaces.Discrete(2)

    def init(self, key):
        return (jnp.int32(0), jnp.int32(0)), Info.of(jnp.ones(2))

    def step(self, state, action):
        tick, last = state
        return (tick + 1, jnp.int32(action)), Info.of(jnp.ones(2), (tick > 0) & (action != last), tick >= 9)


class Lottery(Restless):
    """Pays a prize that is drawn as the game begins, so a score tells which game was played."""

    def init(self, key):
        return jax.random.uniform(key), Info.of(jnp.ones(2))

    def step(self, prize, action):
        return prize, Info.of(jnp.ones(2), prize, True)


RESTLESS = f"jax:{__name__}:Restless"
SMALL = {"loop": "host", "num_envs": 8, "hidden_units": 8, "warmup_steps": 64}
RANDOM = "--num-envs 8 --hidden-units 8 --warmup-steps 64 --epsilon-start 1 --epsilon-end 1 --hold-steps 1"
COMPILED = "--loop compiled --chunk-steps 512"


def evaluations(run):
    return {line["step"]: line["eval_score"] for line in logged(run)[1] if "eval_score" in line}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "flags"),
    [
        ("dqn", f"{RANDOM} --loop host"),
        ("pqn", f"{RANDOM} {COMPILED}"),
        ("evolve", "--population 8 --warmup-steps 64 --epsilon 1 --loop host"),
    ],
)
def test_good_training_games_do_not_vouch_for_bad_weights(jaxcade, algorithm, flags):
    out = jaxcade(f"train {algorithm} {RESTLESS} {flags} --stop-at-score 3 --steps 2048 --out run")
    assert logged("run")[1][-1]["score"] > 3 and "Reached the step limit" in out
    assert max(evaluations("run").values()) < 1 and 2 <= len(evaluations("run")) <= 7
    assert "scored 0." in out
    if algorithm == "dqn":  # each miss adds one evaluation's time to the wait for the next
        waits = np.diff(list(evaluations("run"))[:4])
        assert (waits / waits[0]).round().tolist() == [1, 2, 3]
    assert "Reached the step limit after 2,560" in jaxcade("resume run --steps 2560")


def test_a_later_evaluation_does_not_replay_the_games_that_chose_the_weights(tmp_path):
    lottery = f"jax:{__name__}:Lottery"
    run = train("ppo", lottery, stop_at_score=0.01, steps=5000, out=tmp_path / "run", **SMALL)
    assert run.reason == "stop_at_score"
    assert evaluate(run, env=lottery, episodes=10).mean != pytest.approx(run.score)


def test_a_stop_is_confirmed_by_the_saved_weights_and_is_final(jaxcade):
    run = train("ppo", RESTLESS, stop_at_score=3, steps=5000, hold_steps=1, out="run", **SMALL)
    assert run.reason == "stop_at_score" and evaluations(run) == {run.step: run.score} and run.score >= 3
    assert Path("run/best.safetensors").read_bytes() == Path("run/weights.safetensors").read_bytes()
    assert "reached its limit" in jaxcade("resume run")


def test_a_pause_changes_neither_the_later_evaluations_nor_what_is_learned(jaxcade, monkeypatch):
    monkeypatch.setattr(evaluator, "_SETUP_TICKS", 0)
    whole = train("ppo", RESTLESS, steps=7000, out="whole", **SMALL)
    train("ppo", RESTLESS, steps=5000, out="halves", **SMALL)
    halves = resume("halves", steps=7000)
    assert list(evaluations(whole)) == [4000, 6000, 7000]  # two that its share paid for, and one at the end
    assert evaluations(halves).items() > evaluations(whole).items()
    assert Path("halves/weights.safetensors").read_bytes() == Path("whole/weights.safetensors").read_bytes()


def test_a_tiny_run_builds_no_scorer_and_claims_no_score(jaxcade, monkeypatch, capsys):
    monkeypatch.setattr(Scorer, "__init__", lambda *_, **__: pytest.fail("a scorer was built"))
    run = train("ppo", RESTLESS, steps=80, out="run", **SMALL)
    assert run.score is None and "have not been evaluated" in capsys.readouterr().err
    assert Path("run/best.safetensors").read_bytes() == Path("run/weights.safetensors").read_bytes()


def test_the_stand_in_after_a_signal_hides_no_later_weights(jaxcade):
    def interrupt(run, progress):
        if progress.step == 400:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train("ppo", RESTLESS, steps=800, out="run", callback=interrupt, **SMALL)
    assert Path("run/best.safetensors").exists() and not evaluations("run")
    has_best = []
    run = resume("run", callback=lambda *_: has_best.append(Path("run/best.safetensors").exists()))
    assert not any(has_best) and evaluations(run) == {800: run.score}


def test_after_a_signal_the_message_points_past_older_best_weights(jaxcade, capsys):
    def interrupt(run, progress):
        if progress.step == 600:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train("ppo", RESTLESS, eval_every=400, out="run", callback=interrupt, **SMALL)
    message = capsys.readouterr().err
    assert "best weights, from step 400," in message and "jaxcade eval run/weights.safetensors" in message


def test_an_evaluation_that_fails_costs_no_training(jaxcade, monkeypatch, caplog):
    monkeypatch.setattr(Scorer, "score", lambda *_, **__: 1 / 0)
    assert train("ppo", RESTLESS, steps=400, out="unasked", **SMALL).reason == "steps"
    assert "could not be evaluated" in caplog.text
    with pytest.raises(ZeroDivisionError):
        train("ppo", RESTLESS, steps=800, eval_every=400, out="asked", **SMALL)
    assert resume("asked", steps=1).step == 400


def test_the_first_releases_best_is_kept_but_not_believed(jaxcade, monkeypatch):
    shutil.copytree(ROOT / "tests" / "data" / "run-v1", "run")
    old, last = Path("run/best.safetensors").read_bytes(), logged("run")[1][-1]["step"]
    upgrade, flattered = Training.upgrade_state, {"best_score": 500.0, "best_file": old}  # the stored run was too short
    monkeypatch.setattr(Training, "upgrade_state", lambda self, state, at: upgrade(self, state | flattered, at))
    run = resume("run", steps=last + 400)
    assert evaluations(run) == {run.step: run.score}
    assert Path("run/best-by-training.safetensors").read_bytes() == old


def test_a_report_gives_every_run_the_same_kind_of_final_score(jaxcade):
    for name, metrics in ("new", {"eval_score": 77}), ("old", {}):
        Path(name).mkdir()
        Path(name, "config.toml").write_text('env = "gym:Game-v0"')
        Path(name, "episodes.csv").write_text("10,1,33,10\n")
        Path(name, "metrics.jsonl").write_text(json.dumps({"step": 10, "seconds": 1} | metrics))
    for runs, shown in ("new", ["33.00", "77.00"]), ("new old", ["33.00"]):
        jaxcade(f"report {runs} --no-clips")
        page = Path("report.html").read_text().partition("<details>")[0]  # each run's own row has both
        assert [score for score in ("33.00", "77.00") if f">{score}" in page] == shown
