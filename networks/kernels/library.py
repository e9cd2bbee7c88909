"""Compiles the kernels for this very processor on their first use, and keeps the result in the user's cache."""

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from platformdirs import user_cache_path

from jaxcade.networks.kernels.processor import processor_digest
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
_FLAGS = "-std=c++17", "-O3", "-ffp-contract=fast", "-DNDEBUG", "-w"
_ARM = "aarch64", "arm64"
"""Every such processor has the vectors that the kernels use, so the compiler need not be told which this is."""
_MOST_SECONDS = 120


def has_kernels() -> bool:
    """Returns whether the C++ kernels are to be used."""
    return on_cpu() and not why_no_kernels()


def why_no_kernels() -> str:
    """Returns what keeps a CPU from using the kernels, with the remedy, or else an empty string."""
    if os.environ.get("JAXCADE_KERNELS") == "0":
        return "JAXCADE_KERNELS is 0. Unset it to use them"
    if jax.device_count() > 1:
        return "XLA cannot split them among several CPU devices. Run on one to use them"
    return _register()


def call(handler: str, shape: tuple[int, ...], *arrays: Array, **attributes: Any) -> jax.Array:
    result = jax.ShapeDtypeStruct(shape, jnp.float32)
    return jax.ffi.ffi_call(f"jaxcade_{handler}", result, vmap_method="sequential")(*arrays, **attributes)


def differentiated_as(plain: Callable, kernel: Callable) -> Callable:
    """Returns `kernel` with the derivatives of its plain form, which a gradient of a gradient needs."""
    function = jax.custom_jvp(kernel)
    function.defjvp(functools.partial(jax.jvp, plain))
    return function


@functools.cache
def _register() -> str:
    try:
        library = ctypes.CDLL(str(_compiled()))
    except (OSError, subprocess.SubprocessError) as error:
        printed = (getattr(error, "stderr", None) or b"").decode(errors="replace").splitlines()
        cause = next((line.partition("error: ")[2] for line in printed if "error: " in line), error)
        cause = f"{_compiler()} failed" if isinstance(cause, subprocess.SubprocessError) else cause
        return f"they could not be built ({cause}). They need g++ or clang++, or the compiler that CXX names"
    for name in _HANDLERS:
        jax.ffi.register_ffi_target(f"jaxcade_{name}", jax.ffi.pycapsule(getattr(library, name)), platform="cpu")
    return ""


def _compiled() -> Path:
    """Returns the path of the kernels' library, which it compiles unless the cache has a sound copy."""
    machine = f"{processor_digest()} {platform.libc_ver()} {jax.__version__} {_FLAGS}"
    sources = [path.read_bytes() for path in sorted(_SOURCES.iterdir()) if path.suffix in (".h", ".cc")]
    digest = hashlib.sha256(b"".join([machine.encode(), *sources])).hexdigest()
    cache, recipe = user_cache_path("jaxcade") / "kernels", digest[:16]
    for library in cache.glob(f"{recipe}-*.so"):
        if library.name == _name_of(library, recipe):
            return library
        library.unlink(missing_ok=True)
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)  # what is in it gets run
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        built = Path(folder) / "library.so"
        native = [] if platform.machine().lower() in _ARM else ["-march=native"]
        _compile(_compiler(), *native, "-shared", "-fPIC", _SOURCES / "library.cc", "-o", built)
        return built.replace(cache / _name_of(built, recipe))


def _name_of(library: Path, recipe: str) -> str:
    """Returns a library's file name, which ends in a checksum, as loading a damaged library can kill the process."""
    return f"{recipe}-{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def _compiler() -> str:
    return os.environ.get("CXX") or "c++"


def _compile(compiler: str, *arguments: str | Path) -> None:
    command = [compiler, *_FLAGS, "-I", jax.ffi.include_dir(), *arguments]
    subprocess.run(command, capture_output=True, check=True, timeout=_MOST_SECONDS)
