"""How processes share a machine's GPUs. All of it must come before JAX's first computation."""

import functools
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec

_DETERMINISTIC = "--xla_gpu_deterministic_ops"
_COUNTING = "import jax; print(sum(device.platform == 'gpu' for device in jax.local_devices()))"
_USUAL_MEMORY_SHARE = 0.75
"""JAX takes this share of a GPU's memory unless it is told otherwise."""


def ask_for_determinism() -> None:
    """Has a GPU add its numbers in the same order every time, unless `XLA_FLAGS` already says whether it should."""
    if _DETERMINISTIC not in (flags := os.environ.get("XLA_FLAGS", "")) and _has_a_plugin():
        os.environ["XLA_FLAGS"] = f"{flags} {_DETERMINISTIC}=true".strip()


@functools.cache
def gpu_count() -> int:
    """Returns how many GPUs JAX would use. Another process asks, as asking opens them all."""
    if not _has_a_plugin():
        return 0
    sparing = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    counted = subprocess.run([sys.executable, "-c", _COUNTING], env=sparing, capture_output=True, text=True)
    return 0 if counted.returncode else int(counted.stdout.split()[-1])


def share_of_gpus(index: int, count: int) -> tuple[Sequence[int], float]:
    """Returns the GPUs for one of `count` processes on this machine, and the share of each that it may fill."""
    if count <= (gpus := gpu_count()):
        return range(index * (gpus // count), (index + 1) * (gpus // count)), 1.0
    return ([index % gpus], 1 / len(range(index % gpus, count, gpus))) if gpus else ([], 1.0)


def variables_for(gpus: Sequence[int], share: float) -> dict[str, str]:
    """Returns the environment variables that hold a new process to these GPUs, and to a share of their memory."""
    whole = float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", _USUAL_MEMORY_SHARE))
    memory = {"XLA_PYTHON_CLIENT_MEM_FRACTION": f"{whole * share:.3f}"} if share < 1 else {}
    names = os.environ.get("CUDA_VISIBLE_DEVICES")
    chosen = ",".join(names.split(",")[gpu] if names else str(gpu) for gpu in gpus)
    return memory | ({"CUDA_VISIBLE_DEVICES": chosen} if gpus else {})


def _has_a_plugin() -> bool:
    return find_spec("jax_plugins") is not None
