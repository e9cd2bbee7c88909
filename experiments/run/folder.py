"""The names of a run's files, and the rules for finding them."""

import itertools
import os
import re
from contextlib import suppress
from pathlib import Path

import filelock

from jaxcade.networks.files.locating import BEST, WEIGHTS

CONFIG, CURVE = "config.toml", "curve.png"
PAYOFFS = "payoffs.csv"
EPISODES, METRICS = "episodes.csv", "metrics.jsonl"
RESULTS = (EPISODES, METRICS, WEIGHTS, BEST, CURVE)
"""None of these files exists before the first saved state does."""
OLD_BEST = "best-by-training.safetensors"
"""Once a run of the first release has resumed, this file holds the weights that it chose by training games."""
KEPT, TRACKER = "kept", "tracker.toml"
STATE = "state"
ORIGIN = f"{STATE}/origin.safetensors"
"""This file is a copy of the weights that a run fine-tunes, which say what its network and its frames are."""
OPPONENTS = {"opponent": f"{STATE}/opponent.safetensors", "eval_opponent": f"{STATE}/eval-opponent.safetensors"}
"""These files, by setting, are copies of the weights that a run plays against."""
UNTRAINED = f"{STATE}/untrained"
"""This file marks a run that has neither learned anything nor been stopped in order, whose place another may take."""
SEEDS_TO_COME = ".seeds-to-come"
"""This file marks a folder of seeds until each seed has its own folder."""
_RUNS_OWN = (*RESULTS, f"{STATE}/*.json", CONFIG)
_MAX_NAME = 200


def find_run(source: str | os.PathLike) -> Path:
    path = Path(os.path.expanduser(source))
    if not (path / CONFIG).is_file():
        raise FileNotFoundError(f"{path} is not a run folder: it holds no {CONFIG}")
    return path


def kept_file(run: Path, step: int) -> Path:
    return run / KEPT / f"step-{step:010}.safetensors"


def find_kept(run: Path) -> dict[int, Path]:
    """Returns the weights that `--keep-every` has kept, by step and in order."""
    found = (re.fullmatch(r"step-(\d+)\.safetensors", each.name) for each in (run / KEPT).glob("*"))
    return dict(sorted((int(each[1]), run / KEPT / each[0]) for each in found if each))


def seed_folder(parent: Path, seed: int) -> Path:
    return parent / f"seed-{seed}"


def find_seeds(source: str | os.PathLike) -> list[Path]:
    """Returns the runs that `--seeds` made in a folder, in order. There are none if it is a run folder itself."""
    path = Path(os.path.expanduser(source))
    if (path / SEEDS_TO_COME).exists():
        raise FileNotFoundError(f"{path} lacks some seeds, whose folders were still to be made; train it again")
    found = [] if (path / CONFIG).is_file() else find_seed_folders(path)
    return sorted(found, key=lambda each: (len(each.name), each.name))


def new_folder(label: str) -> Path:
    """Creates and returns a new numbered folder under runs/, so that runs started together get one each."""
    name = re.sub(r"[^\w.]+", "-", label)[:_MAX_NAME].strip("-").lower()
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        with suppress(FileExistsError):
            (path := Path("runs", f"{name}-{number}")).mkdir()
            break
    return path


def free_folder(out: str | os.PathLike) -> Path:
    """Returns `out` as a path, or raises if using it would overwrite a run."""
    path = Path(os.path.expanduser(out))
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"--out {path} is a file; name a folder")
    for each in path, *find_seed_folders(path):
        if not (each / UNTRAINED).exists() or _is_running(each):
            _refuse_a_run(each)
    return path


def next_free_folder(out: str | os.PathLike) -> Path:
    """Returns `out`, or if that holds a run then the first of `out-2`, `out-3` and so on that does not."""
    path = Path(os.path.expanduser(out))
    with suppress(FileExistsError):
        return free_folder(path)
    named = path.resolve() if path.name in ("", "..") else path
    return next(
        each for number in itertools.count(2) if not (each := named.with_name(f"{named.name}-{number}")).exists()
    )


def find_seed_folders(parent: Path) -> list[Path]:
    return [each.parent for each in parent.glob(f"seed-*/{CONFIG}")]


def clear_folder(path: Path) -> None:
    """Removes what an untrained run has left, and refuses any other run."""
    if not (path / UNTRAINED).exists():
        _refuse_a_run(path)
        return
    for name in *_RUNS_OWN, ORIGIN, *OPPONENTS.values(), PAYOFFS, TRACKER, f"{KEPT}/step-*":
        for each in path.glob(name):
            each.unlink()


def _refuse_a_run(path: Path) -> None:
    for name in reversed(_RUNS_OWN):
        if any(path.glob(name)):
            raise FileExistsError(
                f"{path} already holds a run ({name}); choose another --out, or continue it with `jaxcade resume`"
            )


def _is_running(path: Path) -> bool:
    try:
        with filelock.FileLock(path / STATE / "lock", blocking=False):
            return False
    except filelock.Timeout:
        return True
