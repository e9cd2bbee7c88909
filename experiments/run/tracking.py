"""Sends a run's settings, metrics and final files to Weights & Biases or to MLflow.

All of that happens in a thread, so that a tracker which fails or hangs costs the run nothing.
"""

import logging
import os
import queue
import re
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from jaxcade.envs.names import import_extra
from jaxcade.envs.toml import read_toml
from jaxcade.experiments.run.folder import BEST, CONFIG, CURVE, EPISODES, METRICS, TRACKER, WEIGHTS
from jaxcade.experiments.run.log_rows import Row, read_metrics
from jaxcade.networks.files.atomic import write_atomically

CLOSING_SECONDS = 60
_PROJECT = "jaxcade"
_FINAL_FILES = CONFIG, WEIGHTS, BEST, EPISODES, METRICS, CURVE
_log = logging.getLogger(__name__)


class WandbRecord:
    def __init__(self, name: str, settings: Mapping[str, Any], id: str | None, origin: Path) -> None:
        self._wandb = wandb = import_extra("wandb", "wandb")
        self._run = wandb.init(
            project=os.environ.get("WANDB_PROJECT", _PROJECT),
            name=os.environ.get("WANDB_NAME", name),
            id=id,
            resume="allow" if id else None,
            reinit="create_new",
            settings=wandb.Settings(console="off", quiet=True),
        )
        self._run.config.update(settings, allow_val_change=True)
        self.id = self._run.id

    def add(self, step: int, metrics: dict[str, float]) -> None:
        self._run.log(metrics, step=step, commit=True)

    def close(self, files: list[Path]) -> None:
        artifact = self._wandb.Artifact(f"run-{self.id}", "model")
        for file in files:
            artifact.add_file(str(file))
        self._run.log_artifact(artifact)
        self._run.finish()


class MlflowRecord:
    def __init__(self, name: str, settings: Mapping[str, Any], id: str | None, origin: Path) -> None:
        self._mlflow = import_extra("mlflow", "mlflow")
        # Left to itself, MLflow would look for the record in whichever folder the run is resumed from.
        store = None if self._mlflow.is_tracking_uri_set() else f"sqlite:///{origin / 'mlflow.db'}"
        self._client = client = self._mlflow.MlflowClient(store)
        if id is None:
            project = os.environ.get("MLFLOW_EXPERIMENT_NAME", _PROJECT)
            known = client.get_experiment_by_name(project)
            id = client.create_run(
                known.experiment_id if known else client.create_experiment(project), run_name=name
            ).info.run_id
            client.log_batch(id, params=[self._mlflow.entities.Param(*map(str, each)) for each in settings.items()])
        client.update_run(id, "RUNNING")
        self.id = id

    def add(self, step: int, metrics: dict[str, float]) -> None:
        now, allowed = int(1000 * time.time()), {re.sub(r"[^\w /-]", "_", name): metrics[name] for name in metrics}
        self._client.log_batch(self.id, [self._mlflow.entities.Metric(*each, now, step) for each in allowed.items()])

    def close(self, files: list[Path]) -> None:
        for file in files:
            self._client.log_artifact(self.id, str(file))
        self._client.set_terminated(self.id)


RECORDS: dict[str, Any] = {"wandb": WandbRecord, "mlflow": MlflowRecord}


def check_installed(tracker: str | None) -> None:
    if tracker:
        import_extra(tracker, tracker)


class Tracker:
    """A tracker keeps a run's record up to date. The run's folder notes that record, and how far it has got."""

    def __init__(self, kind: str, folder: Path, settings: Mapping[str, Any]) -> None:
        self._kind, self._folder = kind, folder.absolute()
        self._rows: queue.SimpleQueue[Row | None] = queue.SimpleQueue()
        for row in read_metrics(folder / METRICS):
            self.add(row)
        self._thread = threading.Thread(target=self._send_or_warn, args=(settings,), daemon=True)
        self._thread.start()

    def add(self, row: Row) -> None:
        self._rows.put(row)

    def close(self) -> None:
        self._rows.put(None)
        self._thread.join(CLOSING_SECONDS)
        if self._thread.is_alive():
            _log.warning("%s has not finished in %d s, and lacks the end of this run", self._kind, CLOSING_SECONDS)

    def _send_or_warn(self, settings: Mapping[str, Any]) -> None:
        try:
            self._send(settings)
        except Exception as error:
            _log.warning("%s failed, and the run goes on without it; a resumed run catches up: %s", self._kind, error)

    def _send(self, settings: Mapping[str, Any]) -> None:
        file = self._folder / TRACKER
        notes = read_toml(file) if file.exists() else {}
        known = notes.get(self._kind, {"step": -1, "origin": os.getcwd()})
        name = "/".join(self._folder.parts[-2 if self._folder.name.startswith("seed-") else -1 :])
        record = RECORDS[self._kind](name, settings, known.get("id"), Path(known["origin"]))

        def note(step: int) -> None:
            write_atomically(
                file, tomli_w.dumps(notes | {self._kind: known | {"id": record.id, "step": step}}).encode()
            )

        note(known["step"])
        for row in iter(self._rows.get, None):
            if row["step"] > known["step"]:
                numbers = {name: value for name, value in row.items() if isinstance(value, int | float)}
                record.add(step := int(numbers.pop("step")), numbers)
                note(step)
        record.close([self._folder / name for name in _FINAL_FILES if (self._folder / name).exists()])
