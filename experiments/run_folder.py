"""The names of a run's files, and the rules for finding them."""

import itertools
import os
import re
from pathlib import Path

from experiments.logs import EPISODES, METRICS

CONFIG, WEIGHTS, BEST, CURVE = "config.toml", "weights.safetensors", "best.safetensors", "curve.png"
STATE = "state"
ORIGIN = f"{STATE}/origin.safetensors"
"""A copy of the weights that a run fine-tunes, which say what its network and its frames are."""


def find_weights(source: str) -> Path:
    """A run folder stands for its best weights, or for its latest while it has no best."""
    path = Path(os.path.expanduser(source))
    if not path.is_dir():
        return path
    for name in BEST, WEIGHTS:
        if (path / name).exists():
            return path / name
    raise FileNotFoundError(f"{path} holds neither {BEST} nor {WEIGHTS}; name a run folder or a weights file")


def find_run(source: str | os.PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not (path / CONFIG).is_file():
        raise FileNotFoundError(f"{path} is not a run folder: it holds no {CONFIG}")
    return path


def free_folder(out: str | os.PathLike | None, label: str = "") -> Path:
    """`out`, unless that would overwrite a run, or else a new folder named after `label`."""
    if out is None:
        name = re.sub(r"[^\w.]+", "-", label).lower()
        candidates = (Path("runs", f"{name}-{number}") for number in itertools.count(1))
        return next(path for path in candidates if not path.exists())
    path = Path(os.path.expanduser(out))
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"--out {path} is a file; name a folder")
    for name in CONFIG, EPISODES, METRICS, WEIGHTS, BEST, CURVE, f"{STATE}/*.json":
        if any(path.glob(name)):
            raise FileExistsError(
                f"{path} already holds a run ({name}); choose another --out, or continue it with `jaxcade resume`"
            )
    return path
