"""A pool's payoffs as a file: a row for each member, with the step at which it joined, its share, and its payoffs."""

import io
from pathlib import Path

import numpy as np

from jaxcade.experiments.run.folder import PAYOFFS
from jaxcade.networks.files.atomic import write_atomically


def write_payoffs(run: Path, table: np.ndarray) -> None:
    text, names = io.BytesIO(), ["joined", "share", *(f"against {step:.0f}" for step in table[:, 0])]
    np.savetxt(text, table, ["%d", *["%.4f"] * (len(names) - 1)], ",", header=",".join(names), comments="")
    write_atomically(run / PAYOFFS, text.getvalue())


def read_payoffs(run: Path) -> np.ndarray | None:
    if not (path := run / PAYOFFS).is_file():
        return None
    try:
        table = np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8-sig")
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if table.shape[1] != len(table) + 2:
        raise ValueError(f"{path} is damaged: it needs a row and a column for each member")
    return table
