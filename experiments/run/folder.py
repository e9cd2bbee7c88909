"""The names of a run's files, and the rules for finding them."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from jaxcade.networks.files.locating import BEST, WEIGHTS

CONFIG, CURVE = "config.toml", "curve.png"
EPISODES, METRICS = "episodes.csv", "metrics.jsonl"
RESULTS = (EPISODES, METRICS, WEIGHTS, BEST, CURVE)
"""None of these exists before the first state does."""
STATE = "state"
ORIGIN = f"{STATE}/origin.safetensors"
"""A copy of the weights that a run fine-tunes, which say what its network and its frames are."""


def find_run(source: str | os.PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not (path / CONFIG).is_file():
        raise FileNotFoundError(f"{path} is not a run folder: it holds no {CONFIG}")
    return path


def new_folder(label: str) -> Path:
    """Creates it, so that runs started together get one each."""
    name = re.sub(r"[^\w.]+", "-", label).lower()
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (path := Path("runs", f"{name}-{number}")).mkdir()
            break
    return path


def free_folder(out: str | os.PathLike) -> Path:
    """`out`, unless that would overwrite a run."""
    path = Path(os.path.expanduser(out))
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"--out {path} is a file; name a folder")
    for name in CONFIG, *RESULTS, f"{STATE}/*.json":
        if any(path.glob(name)):
            raise FileExistsError(
                f"{path} already holds a run ({name}); choose another --out, or continue it with `jaxcade resume`"
            )
    return path
