"""What a run tells others: trackers, callbacks, kept weights, tables and notebooks."""

import json
import threading
from pathlib import Path

import gymnasium
import pytest

import jaxcade as package
from jaxcade.experiments.report.charts import plain_name
from jaxcade.experiments.run import tracking
from jaxcade.experiments.run.folder import find_kept
from tests.manual import ROOT
from tests.toys import TinyBody

pytestmark = pytest.mark.brief
SMALL = {"hidden_units": 8, "num_envs": 2, "log_every": 100, "warmup_steps": 100, "out": "run"}


def train(steps=400, env="gym:CartPole-v1", **settings):
    return package.train("dqn", env, steps=steps, **SMALL | settings)


def count_games(run, progress):
    run.log({"games <b>": len(progress.episodes)}, epsilon_twice=2 * run.present_metrics["epsilon"])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.slow
def test_mlflow_gets_one_record_of_a_resumed_run(tmp_path, monkeypatch, caplog):
    mlflow = pytest.importorskip("mlflow", reason="needs the mlflow extra")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    train(track="mlflow", callback=count_games)
    monkeypatch.chdir("run")
    package.resume(".", steps=600, callback=count_games)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (record,) = client.search_runs([client.get_experiment_by_name("jaxcade").experiment_id])
    assert (record.info.status, record.data.params["hidden_units"]) == ("FINISHED", "8"), caplog.text
    for name in "epsilon", "own/epsilon_twice":
        assert [each.step for each in client.get_metric_history(record.info.run_id, name)] == [*range(100, 700, 100)]
    assert {"best.safetensors", "curve.png"} < {each.path for each in client.list_artifacts(record.info.run_id)}


@pytest.mark.slow
def test_wandb_gets_one_record_of_a_resumed_run(tmp_path, monkeypatch, caplog):
    wandb = pytest.importorskip("wandb", reason="needs the wandb extra")
    for name in "DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR":
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    package.resume(train(track="wandb", callback=count_games), steps=600)
    wandb.teardown()
    files = sorted(tmp_path.glob("wandb/offline-run-*/*.wandb"))
    assert len({each.name for each in files}) == 1 and "failed" not in caplog.text
    sent = b"".join(each.read_bytes() for each in files)
    assert all(word in sent for word in (b"own/epsilon_twice", b"hidden_units", b"best.safetensors"))


class Record:
    """A tracker's client that can be made to fail."""

    id, steps, trouble = "one", [], None

    def __init__(self, name, settings, id, origin):
        pass

    def add(self, step, metrics):
        if self.trouble and step > 200:
            self.trouble()
        self.steps.append(step)

    def close(self, files):
        pass


@pytest.mark.parametrize("hangs", [False, True])
def test_a_tracker_that_fails_or_hangs_never_stops_training_and_catches_up(hangs, monkeypatch, caplog):
    pytest.importorskip("mlflow", reason="needs the mlflow extra")
    monkeypatch.setitem(tracking.RECORDS, "mlflow", Record)
    monkeypatch.setattr(tracking, "CLOSING_SECONDS", 2)
    monkeypatch.setattr(Record, "steps", [])
    monkeypatch.setattr(Record, "trouble", lambda _: threading.Event().wait() if hangs else 1 / 0)
    run = train(track="mlflow")
    assert (run.step, Record.steps) == (400, [100, 200]) and "mlflow" in caplog.text
    Record.trouble = None
    package.resume(run, steps=500)
    assert Record.steps == [100, 200, 300, 400, 500]


def test_a_callbacks_metrics_reach_the_tables_and_the_report(jaxcade):
    pytest.importorskip("pandas", reason="needs the notebook extra")
    run = train(callback=count_games)
    metrics, games = run.metrics, package.RunFolder("run").episodes
    assert (metrics["own/games <b>"] * 50).sum() == pytest.approx(len(games)) and games.score.equals(games.length * 1.0)
    assert metrics["own/epsilon_twice"][0] == pytest.approx(2)
    assert run.plot()._repr_png_().startswith(b"\x89PNG") and package.RunFolder("run").plot().axes
    with pytest.raises(ValueError, match="one number"):
        run.log(words="many")

    jaxcade("report run --no-clips --no-seed-lines --export figures")
    assert 'alt="games ' in (page := Path("report.html").read_text("utf-8")) and "<b>" not in page
    drawn = Path("figures/gym-cartpole-v1-epsilon-twice.svg").read_text("utf-8")
    assert ">CartPole-v1<" in drawn and "gym:" not in drawn


@pytest.mark.parametrize(
    ("env", "name"),
    [
        ("ale:space_invaders", "Space Invaders"),
        ("gym:my.module:grid-v0", "grid-v0"),
        ("python:tasks.inventory:make", "Inventory"),
        ("<object __main__:Maze #1f>", "Maze"),
    ],
)
def test_a_papers_figure_has_the_tasks_plain_name(env, name):
    assert plain_name(env) == name


def test_kept_weights_are_scored_as_a_curve(jaxcade):
    run = train(keep_every=150)
    (lost := Path("run/kept/step-0000000444.safetensors")).write_text("from after the last saved state")
    package.resume(run, steps=600)
    assert list(find_kept(run.path)) == [150, 300, 450, 600] and not lost.exists()
    assert find_kept(run.path)[600].read_bytes() == Path("run/weights.safetensors").read_bytes()

    lines = list(map(json.loads, jaxcade("eval run --kept --json --episodes 3").splitlines()))
    curve = package.evaluate_kept(run, episodes=3)
    assert {each["step"]: each["scores"] for each in lines} == {step: each.scores for step, each in curve.items()}
    assert curve[600] == package.evaluate("run/weights.safetensors", episodes=3) and Path("run/kept/curve.png").exists()
    assert "--keep-every" in jaxcade(f"eval {train(100, out='plain').path} --kept", 2)


def test_evaluate_knows_a_runs_own_environment_and_films_it():
    run = train(env=lambda: gymnasium.make("tests.toys:Catch-v0"), network=TinyBody)
    assert len(package.evaluate(run, episodes=4, video=Path("play.gif")).scores) == 4 and Path("play.gif").exists()
    with pytest.raises(ValueError, match="does not say what it plays"):
        package.evaluate("run", network=TinyBody)
    with pytest.raises(ValueError, match="Did you mean episodes"):
        package.evaluate(run, episode=3)


def test_training_again_leaves_the_first_run_alone(caplog):
    first = train(200)
    files = {path: path.read_bytes() for path in first.path.rglob("*") if path.is_file()}
    assert [train(200).path.name for _ in range(2)] == ["run-2", "run-3"] and "goes into run-2" in caplog.text
    assert files == {path: path.read_bytes() for path in first.path.rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_notebook_runs_from_an_environment_to_an_exported_policy(tmp_path, monkeypatch):
    nbclient, nbformat = (pytest.importorskip(name) for name in ("nbclient", "nbformat"))
    pytest.importorskip("onnxruntime", reason="needs the export extra")
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "False")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "docs/from-environment-to-service.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=400)
    outputs = {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}
    shown = {kind: data for each in outputs["train"] for kind, data in each.get("data", {}).items()}
    assert '<progress value="1.000"' in shown["text/html"] and "image/png" in shown
    assert float(outputs["serve"][-1].text.split()[-1]) > 30 and (tmp_path / "thermostat.gif").exists()
