"""Random keys that are cheap to come by, on the host and inside compiled code. A split would cost a hash."""

import numpy as np

from jaxcade.networks.types import Array, Key

_NEXT, _SCRAMBLE, _ASIDE = np.array([[0, 1], [0x9E3779B1, 1], [1, 0]], np.uint32)


def key_of(seed: int | None) -> Key:
    return np.random.SeedSequence(seed).generate_state(2)


def following(key: Key) -> Key:
    return key + _NEXT


def branch(key: Key, index: Array) -> Key:
    """A key for each index, none of which `key` or its followers will ever be."""
    return key * _SCRAMBLE + _ASIDE * (index + np.int32(1)).astype(np.uint32)
