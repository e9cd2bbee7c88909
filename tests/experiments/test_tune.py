import json
import os
import signal
import time
import tomllib
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import jaxcade as package
from jaxcade import envs
from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.experiments.tune.search import _score_of
from jaxcade.experiments.tune.space import Space
from jaxcade.handlers import HostLoop
from jaxcade.handlers.process.stop_request import StopRequest
from jaxcade.learners import PPOLearner
from jaxcade.learners.settings.ranges import Range
from tests.any_actions import game_for

optuna = pytest.importorskip("optuna", reason="needs the tune extra")
Trials = pytest.importorskip("jaxcade.experiments.tune.trials").Trials
FIXED = {"algorithm": "ppo", "env": "gym:CartPole-v1", "steps": 100}


def space_from(text, tmp_path, **fixed):
    (tmp_path / "ranges.toml").write_text(text, "utf-8-sig", newline="\r\n")
    return Space(FIXED | fixed, tmp_path / "ranges.toml")


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_learner_brings_ranges_that_it_accepts(algorithm):
    kind = learner_class(algorithm).settings_class
    assert len(ranges := kind.search_ranges()) > 1
    for end in 0, 1:
        assert kind.preset("fast", **{name: each[end] for name, each in ranges.items()})


def test_a_file_changes_adds_and_fixes(tmp_path):
    text = 'Learning-Rate = {low = 1e-5, HIGH = 1e-3, log = true}\nepochs = [2, "4"]\ndiscount = 0.9\n'
    space = space_from(f"{text}[batch_size]\nlow = 16\nhigh = 64", tmp_path, clip_range=0.1)
    assert space.axes["learning_rate"] == Range(1e-5, 1e-3, "log") and space.fixed["discount"] == 0.9
    drawn = space.draw(optuna.create_study().ask())
    assert drawn.keys() == {"learning_rate", "gae_lambda", "entropy_bonus", "epochs", "batch_size"}
    assert drawn["epochs"] in (2, 4) and type(drawn["batch_size"]) is int and 0.5 <= drawn["gae_lambda"] <= 0.99


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning_rat = [1, 2]", "Did you mean learning_rate"),
        ("discount = {low = 0.5, high = 2}", "from 0 to 1"),
        ("discount = {low = 0.9, high = 0.5}", "below its high"),
        ('entropy_bonus = {low = 0, high = 1, scale = "log"}', "above 0"),
        ("discount = {min = 0, max = 1}", "such as {low"),
        ("epochs = []", "list of values"),
        ("steps = [1, 2]", "cannot be searched"),
    ],
)
def test_a_bad_range_is_named(text, message, tmp_path):
    with pytest.raises(ValueError, match=f"ranges.toml: .*{message}"):
        space_from(text, tmp_path)


def test_mistakes_are_found_before_any_trial(jaxcade):
    assert "--steps" in jaxcade("tune ppo gym:CartPole-v1 --out search", 2)
    assert "same steps" in jaxcade("tune ppo gym:CartPole-v1 --steps 9 --minutes 1 --out search", 2)
    with pytest.raises(ValueError, match="module that it can import"):
        package.tune("ppo", lambda: __import__("gymnasium").make("CartPole-v1"), steps=9, out="search")
    assert not Path("search").exists()


@pytest.mark.brief
@pytest.mark.parametrize("algorithm", ["dqn", "prioritized", "pqn", "ppo", "sac", "reppo", "mmd"])
def test_trials_that_differ_in_their_numbers_have_one_program(algorithm):
    def program(end):
        kind = learner_class(algorithm)
        values = {
            name: each[end] for name, each in kind.settings_class.search_ranges().items() if not each.is_compiled_in
        }
        learner = kind.for_env(env := envs.make(game_for(kind), 2), hidden_units=8, **values)
        learner.share_programs()
        loop = package.handlers.CompiledLoop(env, learner)
        return jax.jit(loop.program).lower(*loop.start_chunk(), 1).as_text()

    assert program(0) == program(1)


def test_shared_programs_learn_the_same_and_heed_a_change():
    def weights(shares):
        env = envs.make("gym:CartPole-v1", 2)
        learner = PPOLearner.for_env(
            env, learning_rate=0.004, discount=0.9, hidden_units=8, warmup_steps=8, rollout_steps=8
        )
        if shares:
            learner.share_programs()
        list((loop := HostLoop(env, learner)).run(48))
        learner.settings = learner.settings.replace(learning_rate=0.02)
        learner.set_state(learner.get_state())
        list(loop.run(16))
        return jax.flatten_util.ravel_pytree(learner.cnn.train_state.params)[0]

    np.testing.assert_allclose(weights(True), weights(False), atol=1e-4)


def test_a_trial_that_is_behind_the_others_is_stopped(tmp_path):
    class Scripted:
        """Runs one job at a time, whose logs are there at once. The fifth scores the least."""

        running, cancelled = (), ()
        has_room = property(lambda self: not self.running)

        def start(self, job):
            self.running, self._began, score = [job], time.monotonic(), -1 if job.folder.name == "0004" else 1
            rows = [{"step": step, "seconds": step, "score": score} for step in range(10, 60, 10)]
            (job.folder / "metrics.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
            (job.folder / "episodes.csv").write_text(f"step,seconds,score,length\n50,50,{score},50\n")
            (job.folder / "config.toml").touch()

        def cancel(self, job):
            self.cancelled += (job,)

        def endings(self):
            (job,) = self.running
            if job.folder.name == "0004" and not self.cancelled and time.monotonic() < self._began + 30:
                return []
            self.running = ()
            return [(job, "stopped" * (job in self.cancelled))]

    trials = Trials(tmp_path, Space(FIXED, None), 0, prunes=True)
    trials.run(6, Scripted(), StopRequest())
    assert {each.number for each in trials.outcomes() if each.state != "complete"} == {4}
    assert trials.outcomes()[-1].state == "pruned"


@pytest.mark.brief
def test_a_final_run_without_a_score_is_refused_and_does_not_count_as_zero(tmp_path):
    job = SimpleNamespace(folder=tmp_path / "defaults-seed-2000")
    package.train("ppo", "gym:Acrobot-v1", steps=16, out=job.folder, hidden_units=4)
    with pytest.raises(ValueError, match="defaults-seed-2000 ended no game"):
        _score_of(job)


SEARCH = "tune ppo gym:CartPole-v1 --steps 6000 --final-seeds 1 --ranges ranges.toml --out search --trials"


@pytest.mark.slow
def test_a_search_goes_on_after_a_kill_and_reports_fresh_seeds(command, jaxcade):
    Path("ranges.toml").write_text('learning_rate = {low = 1e-7, high = 1e-2, scale = "log"}')
    first = command(f"{SEARCH} 4")
    first.wait_for(lambda: Path("search/trials/0002/config.toml").exists())
    os.killpg(first.process.pid, signal.SIGKILL)
    cut_off = Path("search/trials/0002/sweep.toml").read_text()

    output = command(f"{SEARCH} 4").ends(0, 400)
    trials = optuna.load_study(study_name="jaxcade", storage="sqlite:///search/study.db").trials
    assert len(trials) == 4 and {each.state.name for each in trials} <= {"COMPLETE", "PRUNED"}
    assert Path("search/trials/0002/sweep.toml").read_text() == cut_off
    assert len({each.params["learning_rate"] for each in trials}) == 4
    best = max((each for each in trials if each.state.name == "COMPLETE"), key=lambda each: each.value)
    assert tomllib.loads(Path("search/best.toml").read_text()).items() >= best.user_attrs["settings"].items()
    (fresh,) = Path("search/final").glob("trial-*-seed-2000")
    assert f"winner scores {package.RunFolder(fresh).metrics.eval_score.iloc[-1]:.1f}" in output
    assert "Which settings mattered" in Path("search/report.html").read_text("utf-8")

    assert "another steps" in jaxcade(f"{SEARCH} 4 --steps 5", 2)
    Path("mine.toml").write_text("steps = 16\nclip_range = 0.33")
    jaxcade("train --config search/best.toml --config mine.toml --out run")
    config = tomllib.loads(Path("run/config.toml").read_text())
    assert (config["learning_rate"], config["clip_range"]) == (best.user_attrs["settings"]["learning_rate"], 0.33)


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_search_runs_on_ray(command, cluster):
    line = f"tune ppo gym:CartPole-v1 --steps 1000 --trials 2 --final-seeds 1 --out search --address {cluster[0]}"
    assert "On fresh seeds" in command(line).ends(0, 400)
