"""The names of a run's files, and the rules for finding them."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

from jaxcade.networks.files.locating import BEST, WEIGHTS

CONFIG, CURVE = "config.toml", "curve.png"
PAYOFFS = "payoffs.csv"
EPISODES, METRICS = "episodes.csv", "metrics.jsonl"
RESULTS = (EPISODES, METRICS, WEIGHTS, BEST, CURVE)
"""None of these exists before the first state does."""
OLD_BEST = "best-by-training.safetensors"
"""What the first release chose as best by training games, once such a run has resumed."""
STATE = "state"
ORIGIN = f"{STATE}/origin.safetensors"
"""A copy of the weights that a run fine-tunes, which say what its network and its frames are."""
_MAX_NAME = 200


def find_run(source: str | os.PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not (path / CONFIG).is_file():
        raise FileNotFoundError(f"{path} is not a run folder: it holds no {CONFIG}")
    return path


def seed_folder(parent: Path, seed: int) -> Path:
    return parent / f"seed-{seed}"


def find_seeds(source: str | os.PathLike) -> list[Path]:
    """The runs that `--seeds` made in a folder, in order. There are none if it is a run folder itself."""
    path = Path(os.path.expanduser(source))
    found = [] if (path / CONFIG).is_file() else [each.parent for each in path.glob(f"seed-*/{CONFIG}")]
    return sorted(found, key=lambda each: (len(each.name), each.name))


def new_folder(label: str) -> Path:
    """Creates it, so that runs started together get one each."""
    name = re.sub(r"[^\w.]+", "-", label)[:_MAX_NAME].strip("-").lower()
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
    for name in CONFIG, *RESULTS, f"{STATE}/*.json", f"seed-*/{CONFIG}":
        if any(path.glob(name)):
            raise FileExistsError(
                f"{path} already holds a run ({name}); choose another --out, or continue it with `jaxcade resume`"
            )
    return path
