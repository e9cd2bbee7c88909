"""Finds the file that a user means by weights. `--help` reads this, so it needs no JAX."""

import os
from pathlib import Path

from jaxcade.networks.types import File
from jaxcade.networks.validation import suggestion

WEIGHTS, BEST = "weights.safetensors", "best.safetensors"


def find_weights(source: File) -> Path:
    """Returns the path of the weights file that `source` names.

    A run folder stands for its best weights, or for its latest while it has no best.
    """
    if (text := os.fsdecode(source)).lower().startswith("pretrained:"):
        return _pretrained(text.partition(":")[2].lower())
    path = Path(os.path.expanduser(text))
    if not path.is_dir():
        return path
    for name in BEST, WEIGHTS:
        if (path / name).exists():
            return path / name
    raise FileNotFoundError(f"{path} holds neither {BEST} nor {WEIGHTS}; name a run folder or a weights file")


def _pretrained(name: str) -> Path:
    shipped = {file.stem: file for file in Path(__file__).parent.with_name("pretrained").glob("*.safetensors")}
    if name not in shipped:
        raise FileNotFoundError(f"there are no weights called pretrained:{name}. {suggestion(name, sorted(shipped))}")
    return shipped[name]
