"""A horizon that moves smoothly as a run goes on, as in BBF (Schwarzer and others, 2023)."""

from typing import Any

import numpy as np

from jaxcade.networks.types import Array, Numeric
from jaxcade.networks.validation import progress


def on_the_way(first: Numeric, last: Numeric, step: Numeric, steps: int) -> Array | np.float32:
    """Interpolates geometrically from `first` to `last` over `steps`, by equal factors in equal times."""
    share = np.float32(1) * progress(step, steps)
    return first ** (1 - share) * last**share


def discount_at(settings: Any, step: Numeric) -> Numeric:
    """Returns the discount at a step. It rises from `first_discount`, if that is the smaller, over `horizon_steps`."""
    last = settings.value_at("discount", step)
    first = last + (settings.first_discount - last) * (settings.first_discount < last)
    return 1 - on_the_way(1 - first, 1 - last, step, settings.horizon_steps)
