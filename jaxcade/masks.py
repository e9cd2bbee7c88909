"""Legal-action masks are one more part of an observation, so replay, recordings and saved states all keep them."""

from typing import Any

import numpy as np

NAME = "action_mask"
"""Environments give their mask under this name, in `info` or in an observation."""
INFO, METHOD, OBSERVATION = 'info["action_mask"]', "action_masks()", 'the observation\'s "action_mask"'
_LEGAL, _SEEN = "~legal", "~seen"

FORBIDDEN = -1e9
"""A network gives this as the value or the logit of an action that its mask forbids."""


def flat(mask: Any) -> np.ndarray:
    """Returns one environment's mask as a flat array. It may come as a tuple or a list, with a mask for each branch."""
    has_branches = isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0])
    return np.concatenate(list(map(flat, mask))) if has_branches else np.asarray(mask, bool).ravel()


def with_mask(observation: Any, mask: Any) -> Any:
    if mask is None:
        return observation
    return {**(observation if isinstance(observation, dict) else {_SEEN: observation}), _LEGAL: mask}


def mask_of(observation: Any) -> Any:
    return observation.get(_LEGAL) if isinstance(observation, dict) else None


def without_mask(observation: Any) -> Any:
    if mask_of(observation) is None:
        return observation
    return observation.get(_SEEN, {name: part for name, part in observation.items() if name != _LEGAL})


def is_forbidden(outputs: Any) -> Any:
    return outputs < FORBIDDEN / 2


def nth_legal(outputs: Any, shares: Any) -> Any:
    """Returns for each row the action that lies its share of the way through the legal ones."""
    counts = (~is_forbidden(outputs)).cumsum(1)
    return (counts > (shares * counts[:, -1]).astype(counts.dtype)[:, None]).argmax(1)
