"""The files of a run. Each is appended to or replaced atomically."""

import itertools
import json
import os
import re
from pathlib import Path
from typing import Any, Self

from networks.atomic import write_atomically

CONFIG, EPISODES, METRICS = "config.toml", "episodes.csv", "metrics.jsonl"
WEIGHTS, BEST, CURVE = "weights.safetensors", "best.safetensors", "curve.png"


def find_weights(source: str) -> Path:
    """A run folder stands for its best weights, or for its latest while it has no best."""
    path = Path(os.path.expanduser(source))
    if not path.is_dir():
        return path
    for name in BEST, WEIGHTS:
        if (path / name).exists():
            return path / name
    raise FileNotFoundError(f"{path} holds neither {BEST} nor {WEIGHTS}; name a run folder or a weights file")


def free_folder(out: str | None, label: str) -> Path:
    """`out`, unless that would overwrite a run, or else a new folder named after `label`."""
    if out is None:
        name = re.sub(r"[^\w.]+", "-", label).lower()
        candidates = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
        return next(path for path in candidates if not path.exists())
    path = Path(os.path.expanduser(out))
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"--out {path} is a file; name a folder")
    for name in CONFIG, EPISODES, METRICS, WEIGHTS, BEST, CURVE:
        if (path / name).exists():
            raise FileExistsError(f"{path} already holds a run ({name}); choose another --out, or remove it")
    return path


class RunFolder:
    def __init__(self, path: Path, config: bytes) -> None:
        from tensorboardX import SummaryWriter

        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        # Exclusive, so that of two runs started at once only one gets the folder.
        self._episodes = (path / EPISODES).open("x", buffering=1)
        self._metrics = (path / METRICS).open("x", buffering=1)
        self._episodes.write("step,seconds,score,length\n")
        write_atomically(path / CONFIG, config)
        # Absolute, as tensorboardX takes a name with a colon for a cloud address.
        self._events = SummaryWriter(str(path.absolute()))

    def log_episode(self, step: int, seconds: float, score: float, length: int) -> None:
        self._episodes.write(f"{step},{seconds:.2f},{score:.10g},{length}\n")
        self._events.add_scalar("episode/score", score, step)
        self._events.add_scalar("episode/length", length, step)

    def log_metrics(self, metrics: dict[str, Any]) -> None:
        self._metrics.write(json.dumps(metrics) + "\n")
        for name, value in metrics.items():
            if name != "step" and value is not None:
                self._events.add_scalar(f"train/{name}", value, metrics["step"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._episodes, self._metrics, self._events:
            file.close()
