"""Seeds `np.random` and `random`, from which many environments draw."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def seed_globals(*entropy: int) -> None:
    for_numpy, for_python = np.random.SeedSequence(entropy).generate_state(2).tolist()
    np.random.seed(for_numpy)
    random.seed(for_python)


@contextmanager
def seeded_globals(*entropy: int) -> Iterator[None]:
    """Seeds `np.random` and `random` within the block. Afterwards both go on from where they were."""
    numpys, pythons = np.random.get_state(legacy=False), random.getstate()
    seed_globals(*entropy)
    try:
        yield
    finally:
        np.random.set_state(numpys)
        random.setstate(pythons)
