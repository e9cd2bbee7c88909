"""`--loop compiled --seeds N`."""

import os
import signal
from pathlib import Path

import pytest

from jaxcade import resume, train
from jaxcade.experiments.run.config import read_config
from jaxcade.handlers.loops.compiled.seeds import MappedLoops
from tests.kill_drill import logged

pytestmark = [pytest.mark.slow, pytest.mark.brief]

CATCH = "jax:tests.jax_toys:Catch"
SMALL = {"loop": "compiled", "num_envs": 8, "warmup_steps": 64, "hidden_units": 8, "network": "mlp", "chunk_steps": 512}
TRAIN = f"train ppo {CATCH} " + " ".join(f"--{name.replace('_', '-')} {value}" for name, value in SMALL.items())


def test_each_seed_is_an_ordinary_run(jaxcade):
    out = jaxcade(f"{TRAIN} --seed 9 --seeds 2 --steps 512 --out runs")
    assert sorted(os.listdir("runs")) == ["seed-10", "seed-9"] and "Seed 10 reached the step limit" in out
    assert "already holds a run" in jaxcade(f"{TRAIN} --out runs", 2)
    jaxcade("resume runs --steps 1024")
    assert "reached its limit" in jaxcade("resume runs")
    jaxcade(f"{TRAIN} --seed 10 --steps 1024 --out alone")
    assert read_config(Path("runs/seed-10/config.toml")) == read_config(Path("alone/config.toml"))
    assert logged("alone")[0] == logged("runs/seed-10")[0] != logged("runs/seed-9")[0]
    jaxcade("report runs --no-clips")
    assert "Mean score" in jaxcade(f"eval runs/seed-9 --env {CATCH}")

    config = Path("runs/seed-9/config.toml")
    config.write_text(config.read_text().replace("chunk_steps = 512", "chunk_steps = 1024"))
    assert "differ in chunk_steps" in jaxcade("resume runs --steps 2048", 2)


def test_seeds_leave_one_by_one_a_signal_saves_the_rest_and_they_join_again(jaxcade, monkeypatch):
    calls, advance = [], MappedLoops.advance

    def watched(self, active, end):
        calls.append(list(active))
        outcomes = advance(self, active, end)
        return [FloatingPointError("NaN"), *outcomes[1:]] if len(calls) == 1 else outcomes

    def callback(run, progress):
        if run.seed == 1:
            run.stop()
        elif (run.seed, progress.step) == (3, 1024):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(MappedLoops, "advance", watched)
    with pytest.raises(KeyboardInterrupt):
        train("ppo", CATCH, seeds=4, steps=1536, out="runs", callback=callback, **SMALL)
    runs = resume("runs")
    assert calls == [[0, 1, 2, 3], [2, 3], [0], [0, 1], [0, 1, 2, 3]]
    assert [(run.seed, run.step, run.reason) for run in runs] == [(seed, 1536, "steps") for seed in range(4)]
    assert all([line["step"] for line in logged(run)[1]][-1] == 1536 for run in runs)


def test_a_seed_that_diverges_is_named_and_the_status_says_so(jaxcade, monkeypatch):
    monkeypatch.setattr(MappedLoops, "advance", lambda *_: [FloatingPointError("the weights turned NaN")])
    assert "seed-0: the weights turned NaN" in jaxcade(f"{TRAIN} --seeds 1 --out runs", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAIN} --seeds 2 --processes 2 --process-id 0 --coordinator 127.0.0.1:1", "--seeds runs in one process"),
        (f"{TRAIN} --seeds 0", "seeds must be from 1"),
        (f"{TRAIN} --seeds 2 --seed {2**32 - 1}", "past the last seed"),
        ("train ppo gym:CartPole-v1 --loop compiled --seeds 2", "needs a JAX environment"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_folder(jaxcade, line, message):
    assert message in jaxcade(f"{line} --out runs", 2) and not os.listdir()
