"""Random keys that are cheap to come by, on the host and inside compiled code. A split would cost a hash."""

import numpy as np

from jaxcade.networks.types import Array, Key, Numeric

_NEXT, _SCRAMBLE, _ASIDE = np.array([[0, 1], [0x9E3779B1, 1], [1, 0]], np.uint32)


def key_of(seed: int | None) -> Key:
    return np.random.SeedSequence(seed).generate_state(2)


def following(key: Key) -> Key:
    return key + _NEXT


def fold_in(key: Key, index: Numeric) -> Key:
    """Derives a key for each index, none of which `key` or its followers will ever be."""
    return key * _SCRAMBLE + _ASIDE * (index + np.int32(1)).astype(np.uint32)


def random_words(key: Key, count: int) -> Array:
    """Returns so many random 32-bit words, which are the same on the host as inside compiled code."""
    return _mixed(_mixed(_mixed(key[:1]) + key[1:]) ^ _mixed(np.arange(count, dtype=np.uint32)))


def _mixed(words: Array) -> Array:
    """Applies the last step of MurmurHash3, after which each bit depends on all others."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        words = (words ^ (words >> shift)) * np.uint32(factor)
    return words ^ (words >> 16)
