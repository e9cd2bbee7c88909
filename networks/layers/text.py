"""Reads a text from scratch: it splits the text into words, and embeds a hash of each."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from jaxcade.networks.types import Array

BUCKETS, FEATURES = 2048, 64
_FIRST_IDEOGRAPH = 0x2E80
"""From this code point on, scripts put no spaces between words, so each character is a token."""


def hashed_tokens(codes: Array) -> tuple[jax.Array, jax.Array]:
    """Returns, for (B, length) code points, where each token ends and its hash there.

    A token is a run of letters and digits, or any other character but a space.
    """
    codes, places = jnp.asarray(codes).astype(jnp.uint32), jnp.arange(codes.shape[1])
    is_letter = ((codes | 32) - ord("a") < 26) | ((codes >= 0xC0) & (codes < 0x2000))
    joins = is_letter | (codes - ord("0") < 10) | ((codes >= 0x2C00) & (codes < _FIRST_IDEOGRAPH))
    goes_on = joins & _earlier(joins)
    starts = jax.lax.cummax(jnp.where(goes_on, 0, places), 1)
    sums = _mixed(codes, places - starts).cumsum(1)
    ends = (codes > ord(" ")) & ~jnp.pad(goes_on[:, 1:], [(0, 0), (0, 1)])
    return ends, sums - jnp.take_along_axis(_earlier(sums), starts, 1)


def token_counts(codes: Array) -> jax.Array:
    """Counts each token in three buckets: by itself, with the token before it, and with its place in the text."""
    ends, hashes = hashed_tokens(codes)
    last_end = _earlier(jax.lax.cummax(jnp.where(ends, 1 + jnp.arange(ends.shape[1]), 0), 1))
    previous = jnp.take_along_axis(jnp.pad(hashes, [(0, 0), (1, 0)]), last_end, 1)
    features = jnp.stack([_mixed(hashes, each) for each in (-1, previous, ends.cumsum(1))])
    return jnp.zeros((len(ends), BUCKETS)).at[jnp.arange(len(ends))[:, None], features % BUCKETS].add(ends)


class TextEncoder(nn.Module):
    """This module maps stacks of texts, (B, stack, length), to (B, stack * FEATURES)."""

    @nn.compact
    def __call__(self, stacks: Array) -> jax.Array:
        counts = token_counts(stacks.reshape(-1, stacks.shape[-1]))
        # Small at first, so that a word which training has never shown says little.
        table = self.param("embedding", nn.initializers.normal(0.3), (BUCKETS, FEATURES))
        return nn.LayerNorm()(counts @ table).reshape(len(stacks), -1)


def steer(maps: jax.Array, told: jax.Array) -> jax.Array:
    """Scales and shifts maps by the features of a text (FiLM; Perez and others, 2018). Call it in a compact method."""
    steering = nn.Dense(2 * maps.shape[-1], kernel_init=nn.initializers.variance_scaling(0.5, "fan_in", "normal"))
    gain, shift = jnp.split(steering(told)[:, None, None].astype(maps.dtype), 2, -1)
    return maps * (1 + gain) + shift


def steered(conv: Callable[..., nn.Module], told: jax.Array) -> Callable[..., Callable]:
    """Returns a maker of convolutions whose maps a text steers."""

    def layer(*shape: Any, rectified: bool = False, **options: Any) -> Callable:
        def convolve(images: Any) -> jax.Array:
            maps = steer(conv(*shape, **options)(images), told)
            return nn.relu(maps) if rectified else maps

        return convolve

    return layer


def _earlier(x: jax.Array) -> jax.Array:
    return jnp.pad(x[:, :-1], [(0, 0), (1, 0)])


def _mixed(numbers: Array, others: Array | int) -> jax.Array:
    """Hashes pairs of whole numbers, with the multipliers of MurmurHash3's last stage."""
    x = numbers * jnp.uint32(0x9E3779B1) + jnp.asarray(others).astype(jnp.uint32)
    for multiplier in 0x85EBCA6B, 0xC2B2AE35:
        x = (x ^ (x >> 15)) * jnp.uint32(multiplier)
    return x ^ (x >> 16)
