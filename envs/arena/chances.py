"""Cheap random numbers for the arena."""

from typing import Any

import jax.numpy as jnp

from jaxcade.envs.arena.parts import Array


def chances(key: Array, stream: Any, count: int) -> Array:
    """Returns uniform numbers from a raw key, by MurmurHash3's mixer.

    JAX's generator would be half of a spawn's time.
    """

    def mixed(x: Array) -> Array:
        for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
            x = (x ^ x >> shift) * jnp.uint32(factor)
        return x

    counters = jnp.uint32(stream) << 16 | jnp.arange(count, dtype=jnp.uint32)
    return (mixed(mixed(mixed(key[0] ^ 0x3779B97F) + key[1]) ^ mixed(counters + 1)) >> 8) * 2.0**-24
