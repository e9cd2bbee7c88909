"""Compiles the kernels for this very processor on their first use, and keeps the result in the user's cache."""

import ctypes
import functools
import hashlib
import logging
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from platformdirs import user_cache_path

from jaxcade.networks.layers.backend import on_cpu
from jaxcade.networks.types import Array

LANES = 16
"""The widest vector holds this many floats. A kernel's columns are a multiple of it."""
_SOURCES = Path(__file__).parent
_HANDLERS = (
    *("convolve_frames", "frames_weight_gradient"),
    *("convolve_maps", "maps_weight_gradient", "maps_input_gradient"),
    "product",
)
_FLAGS = "-std=c++17", "-O3", "-march=native", "-ffp-contract=fast", "-DNDEBUG", "-w", "-shared", "-fPIC"
_MOST_SECONDS = 120


def has_kernels() -> bool:
    """Returns whether the C++ kernels are to be used, which takes a single CPU device.

    XLA cannot split a kernel's batch among devices, so with several the plain form is the faster.
    """
    return on_cpu() and jax.device_count() == 1 and os.environ.get("JAXCADE_KERNELS") != "0" and _register()


def call(handler: str, shape: tuple[int, ...], *arrays: Array, **attributes: Any) -> jax.Array:
    result = jax.ShapeDtypeStruct(shape, jnp.float32)
    return jax.ffi.ffi_call(f"jaxcade_{handler}", result, vmap_method="sequential")(*arrays, **attributes)


def differentiated_as(plain: Callable, kernel: Callable) -> Callable:
    """Returns `kernel` with the derivatives of its plain form, which a gradient of a gradient needs."""
    function = jax.custom_jvp(kernel)
    function.defjvp(functools.partial(jax.jvp, plain))
    return function


@functools.cache
def _register() -> bool:
    try:
        library = ctypes.CDLL(str(_compiled()))
    except (OSError, subprocess.SubprocessError) as error:
        details = getattr(error, "stderr", None) or b""
        logging.getLogger(__name__).info("The CPU kernels are not used: %s %s", error, details.decode(errors="replace"))
        return False
    for name in _HANDLERS:
        jax.ffi.register_ffi_target(f"jaxcade_{name}", jax.ffi.pycapsule(getattr(library, name)), platform="cpu")
    return True


def _compiled() -> Path:
    """Returns the path of the kernels' library, which it compiles unless the cache has a sound copy.

    The compiler's macros name both itself and the processor, so machines that share a home get a file each.
    """
    macros = _compile("-dM", "-E", "-x", "c++", _SOURCES / "vectors.h")
    sources = [path.read_bytes() for path in sorted(_SOURCES.iterdir()) if path.suffix in (".h", ".cc")]
    digest = hashlib.sha256(b"".join([macros, jax.__version__.encode(), *sources])).hexdigest()
    cache, recipe = user_cache_path("jaxcade") / "kernels", digest[:16]
    for library in cache.glob(f"{recipe}-*.so"):
        if library.name == _name_of(library, recipe):
            return library
        library.unlink(missing_ok=True)
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is in it gets run
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        built = Path(folder) / "library.so"
        _compile("-I", jax.ffi.include_dir(), _SOURCES / "library.cc", "-o", built)
        return built.replace(cache / _name_of(built, recipe))


def _name_of(library: Path, recipe: str) -> str:
    """Returns a library's file name, which ends in a checksum, as loading a damaged library can kill the process."""
    return f"{recipe}-{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def _compile(*arguments: str | Path) -> bytes:
    command = [os.environ.get("CXX") or "c++", *_FLAGS, *arguments]
    return subprocess.run(command, capture_output=True, check=True, timeout=_MOST_SECONDS).stdout
