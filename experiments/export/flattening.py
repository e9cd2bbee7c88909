"""Rewrites a traced function as a straight line of primitives, which is what a converter handles best."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal

_CALLS = "jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint"
_POOLS = {"reduce_window_max": (jnp.maximum, -np.inf), "reduce_window_sum": (jnp.add, 0)}


def run_flat(program: ClosedJaxpr, *arguments: Any) -> list[Any]:
    """Runs a program with its calls inlined, its scans unrolled, its constants folded and its empty arrays dropped."""
    values = dict(zip([*program.jaxpr.constvars, *program.jaxpr.invars], [*program.consts, *arguments], strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [each.val if isinstance(each, Literal) else values[each] for each in variables]

    for equation in program.jaxpr.eqns:
        for variable, result in zip(equation.outvars, _results(equation, read(equation.invars)), strict=True):
            values[variable] = result if variable.aval.size else np.zeros(variable.aval.shape, variable.aval.dtype)
    return read(program.jaxpr.outvars)


def _results(equation: Any, inputs: list[Any]) -> Sequence[Any]:
    primitive, options = equation.primitive, equation.params
    if primitive.name in _CALLS:
        inner = options.get("jaxpr") or options["call_jaxpr"]
        return run_flat(inner if isinstance(inner, ClosedJaxpr) else ClosedJaxpr(inner, ()), *inputs)
    if primitive.name == "scan":
        return _unrolled(inputs, **options)
    if primitive.name == "pad" and all(min(ends) >= 0 and not gap for *ends, gap in options["padding_config"]):
        return [_padded(inputs[0], inputs[1], options["padding_config"])]
    if primitive.name in _POOLS and set(options["base_dilation"] + options["window_dilation"]) == {1}:
        return [_pooled(inputs[0], *_POOLS[primitive.name], **options)]
    if primitive.name.startswith("cum") and inputs[0].shape[options["axis"]] == 1:
        return inputs
    if primitive.name == "concatenate":
        inputs = [each for each in inputs if each.size] or inputs
    with jax.ensure_compile_time_eval():
        results = primitive.bind(*inputs, **options)
    return results if primitive.multiple_results else [results]


def _padded(array: Any, value: Any, margins: Sequence[Sequence[int]]) -> Any:
    """Pads by joining arrays, as jax2onnx cannot pad a batch whose size is free."""
    for axis, (*ends, _) in enumerate(margins):
        before, after = (jnp.full((*array.shape[:axis], end, *array.shape[axis + 1 :]), value) for end in ends)
        array = jnp.concatenate([each for each in (before, array, after) if each.size], axis, array.dtype)
    return array


def _pooled(
    array: Any, join: Callable, blank: float, *, padding: Any, window_dimensions: Any, window_strides: Any, **_: Any
) -> Any:
    """Pools by joining slices, as ONNX's own pools know only some orders of the axes."""
    array = _padded(array, blank, [(*ends, 0) for ends in padding])
    for axis, (size, stride) in enumerate(zip(window_dimensions, window_strides, strict=True)):
        places = array.shape[axis] - size + 1
        slices = (jax.lax.slice_in_dim(array, start, start + places, stride, axis) for start in range(size))
        array = functools.reduce(join, slices)
    return array


def _unrolled(
    inputs: list[Any], *, jaxpr: ClosedJaxpr, length: int, num_consts: int, num_carry: int, reverse: bool, **_: Any
) -> list[Any]:
    fixed, carry, sequences = inputs[:num_consts], inputs[num_consts:][:num_carry], inputs[num_consts + num_carry :]
    outputs = {}
    for step in range(length)[:: -1 if reverse else 1]:
        results = run_flat(jaxpr, *fixed, *carry, *(each[step] for each in sequences))
        carry, outputs[step] = results[:num_carry], results[num_carry:]
    return [*carry, *map(jnp.stack, zip(*map(outputs.get, range(length)), strict=True))]
