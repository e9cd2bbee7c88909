"""Tells apart objects that go by one name, such as two lambdas or two Optax optimisers.

Only what makes an object is looked at, and nothing that changes with its use or differs between processes.
"""

import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

import numpy as np

_PLAIN = (bool, int, float, complex, str, bytes, type(None), range, enum.Enum, PurePath, np.generic, np.dtype)
_DEEPEST = 24


def fingerprint(value: object, reads_lists: bool = True) -> str:
    """Returns a short hash of what makes an object.

    Without `reads_lists`, a list or a NumPy array is taken for a log that the object keeps, and is not read.
    """
    return hashlib.sha256(repr(_Outline(reads_lists).of(value)).encode()).hexdigest()[:8]


class _Outline:
    def __init__(self, reads_lists: bool) -> None:
        self._reads_lists, self._open = reads_lists, list[int]()

    def of(self, value: Any) -> object:
        if isinstance(value, _PLAIN):
            return value
        if id(value) in self._open or len(self._open) > _DEEPEST:
            return ...
        self._open.append(id(value))
        parts = [self.of(part) for part in self._parts(value)]
        self._open.pop()
        name = getattr(value, "__name__", None)
        return name if isinstance(name, str) else type(value).__name__, parts

    def _parts(self, value: Any) -> Iterator[object]:
        if isinstance(value, tuple) or (isinstance(value, list) and self._reads_lists):
            yield from value
        elif isinstance(value, dict):
            yield from sorted(value.items(), key=lambda item: repr(self.of(item[0])))
        elif isinstance(value, frozenset):
            yield from sorted(repr(self.of(each)) for each in value)
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif inspect.ismethod(value):
            yield value.__self__
        elif isinstance(value, FunctionType):
            yield from _makings(value)
        elif isinstance(value, CodeType):
            yield from _words(value)
        elif isinstance(value, type) or inspect.ismodule(value):
            return
        elif dataclasses.is_dataclass(value) and isinstance(value, Hashable):
            yield from (getattr(value, each.name, None) for each in dataclasses.fields(value))
        elif hasattr(value, "__array_namespace__") and (self._reads_lists or not isinstance(value, np.ndarray)):
            with suppress(TypeError):  # a typed key has no bytes
                yield None if value.dtype == object else hashlib.sha256(np.asarray(value).tobytes()).digest()
        elif hasattr(value, "__wrapped__"):
            yield value.__wrapped__


def _makings(function: FunctionType) -> Iterator[object]:
    """Yields what a function is made of: its code, variables and defaults.

    Its code counts only if it is a user's and cannot be imported, so that upgrades and mended modules pass.
    """
    code = function.__code__
    if "<" not in function.__qualname__ and function.__module__ != "__main__":
        return
    variables = {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has not been set yet
            variables[name] = cell.cell_contents
    instructions = list(_instructions(code))
    if "-packages" not in code.co_filename:
        read = {each.argval for each in instructions if each.opname == "LOAD_GLOBAL"}
        variables |= {name: function.__globals__[name] for name in read & function.__globals__.keys()}
        yield code
    counters = {each.argval for each in instructions if each.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    yield {name: variables[name] for name in variables.keys() - counters - {"seed"}}  # seeds are of one method
    yield function.__defaults__, function.__kwdefaults__


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _instructions(inner)


def _words(code: CodeType) -> Iterator[object]:
    """Yields the code's constants, names and operators in order, which do not depend on where it stands in a file."""
    for each in dis.get_instructions(code):
        if each.opcode in dis.hasconst:
            yield code.co_consts[each.arg or 0]
        elif each.opcode in dis.hasname or each.opname in ("LOAD_SMALL_INT", "BINARY_OP", "COMPARE_OP"):
            yield each.argval
