"""What a network's products compute in. Its weights, its sums and its outputs are always float32."""

from contextlib import AbstractContextManager, nullcontext

import jax

from jaxcade.networks.layers.backend import on_cpu


def convolution_dtype(precision: str) -> str:
    """Returns the type of the maps that convolutions read and write.

    `auto` takes bfloat16 where there are matrix units for it: on a TPU, and on NVIDIA's GPUs since Ampere.
    """
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    generation = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return "bfloat16" if device.platform == "tpu" or (generation.isdecimal() and int(generation) >= 8) else "float32"


def products_in(precision: str) -> AbstractContextManager[None]:
    """Returns a context that sets the precision of every matrix product in it, and of that product's gradients.

    Left alone, a GPU would round float32 factors to ten bits, and a CPU never does.
    """
    if precision == "bfloat16":
        return jax.default_matmul_precision("BF16_BF16_F32")
    return nullcontext() if on_cpu() else jax.default_matmul_precision("highest")
