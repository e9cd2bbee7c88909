"""Batches of recorded play for a network with a torso."""

import jax
import numpy as np

from jaxcade.handlers.replay.dataset import DataSet
from jaxcade.networks.losses.sequences import Sequences


def walk(dataset: DataSet, places: np.ndarray, steps: int) -> tuple[Sequences, np.ndarray]:
    """Returns the next steps from each place, and the places after those. The dataset must hold whole games.

    A walk goes through a game from its start to its end, so its memory can be carried from batch to batch.
    It then takes a game at random, as it does from the place -1.
    """
    starts, is_step = dataset.games()
    slots = np.empty((steps, len(places)), int)
    for time, others in enumerate(dataset.rng.choice(starts, slots.shape)):
        slots[time] = np.where((places >= 0) & is_step[places], places, others)
        places = slots[time] + 1
    stacks = jax.tree.map(lambda part: part.reshape(*slots.shape, *part.shape[1:]), dataset.stacks_at(slots.ravel()))
    return Sequences(stacks, np.isin(slots, starts), None, dataset.actions[slots.ravel()]), places
