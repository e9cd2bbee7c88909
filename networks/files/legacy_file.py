"""Reads the legacy library's `.pkl` weights without running anything that they name.

The few names on the allow-list resolve to inert stand-ins, so not even NumPy's own constructors see a
file's arguments.
"""

import io
import itertools
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

MAX_BYTES = 1 << 30
MAX_OPCODES = 2_000
"""A pickle may have this many instructions, and ten arrays take about 300. The limit also bounds nesting."""


class _Recorded:
    """This inert stand-in keeps what a pickle says of an array or a dtype."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


_ALLOWED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy.core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy.core.numeric", "_frombuffer"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only plain arrays are allowed")
        return lambda *arguments: _Recorded(*arguments)  # not the class, which a pickle could alter


def read(path: Path) -> list[np.ndarray]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} is not a weights file: it is over the limit of 1 GiB for legacy weights")
    data = path.read_bytes()
    if not data.startswith((b"\x80", b"(l", b"]")):
        raise ValueError(f"{path} is not a weights file: it is {'of another format' if data else 'empty'}")
    try:
        _check_size(data)
        content = _Unpickler(io.BytesIO(data), encoding="latin1").load()
        if not isinstance(content, list) or not all(isinstance(item, _Recorded) for item in content):
            raise pickle.UnpicklingError("it is not a list of arrays")
        return [_array(item) for item in content]
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ValueError(f"{path} is truncated, or is not a legacy weights file: {error}") from error


def _check_size(data: bytes) -> None:
    for count, (opcode, argument, _) in zip(itertools.count(), pickletools.genops(data)):
        # The unpickler sizes a table by the largest slot that a PUT names.
        if count > MAX_OPCODES or (opcode.name.endswith("PUT") and int(argument or 0) > MAX_OPCODES):
            raise pickle.UnpicklingError(f"it is over the limit of {MAX_OPCODES:,} instructions")


def _array(recorded: _Recorded) -> np.ndarray:
    if hasattr(recorded, "state"):
        _, shape, dtype, is_fortran, data = recorded.state
    else:  # protocol 5
        data, dtype, shape, order = recorded.arguments
        is_fortran = order == "F"
    code, byte_order = dtype.arguments[0], dtype.state[1]
    if code not in ("f4", "f8") or byte_order not in ("<", ">", "="):
        raise pickle.UnpicklingError("it holds an array that is not float32 or float64")
    if isinstance(data, _Recorded):  # protocol 2 spells bytes as encoded text
        data = data.arguments[0]
    if isinstance(data, str):
        data = data.encode("latin1")
    return np.frombuffer(data, byte_order + code).reshape(shape, order="F" if is_fortran else "C")
