"""Converts a pure policy to ONNX, with inputs and outputs that have the environment's own names and types."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from gymnasium import spaces
from jax.extend.core import jaxpr_as_fun

from jaxcade import masks
from jaxcade.envs.names import import_extra
from jaxcade.envs.observations.spaces import leaves, map_leaves, part_name, pick
from jaxcade.envs.spec import ArraySpec
from jaxcade.experiments.export.flattening import run_flat
from jaxcade.experiments.export.policy import DRAWS, PurePolicy

onnx, helper = (import_extra(name, "export") for name in ("onnx", "onnx.helper"))

MEMORY, NEXT_MEMORY = "memory", "next_memory"
_OPSET = 21
_BATCH, _DRAWN, _INNER = "batch", "~draws", "jax/"

Signature = dict[str, ArraySpec]
"""A signature gives one row of each input or output, by name and in order."""


def input_name(path: tuple[Any, ...]) -> str:
    is_own_name = path and isinstance(path[0], str) and path[0] not in ("action", MEMORY, NEXT_MEMORY)
    return part_name(path if is_own_name else ("observation", *path))


def output_name(path: tuple[Any, ...]) -> str:
    return part_name(("action", *path))


def inputs_of(policy: PurePolicy) -> Signature:
    inputs = _signature(policy.observation_space, input_name)
    if policy.mask_size and not any(name.partition(".")[0] == masks.NAME for name in inputs):
        inputs[masks.NAME] = ArraySpec((policy.mask_size,), "bool")
    return inputs | _memory(policy, MEMORY)


def outputs_of(policy: PurePolicy) -> Signature:
    return _signature(policy.action_space, output_name) | _memory(policy, NEXT_MEMORY)


def to_onnx(policy: PurePolicy) -> bytes:
    inputs, outputs = inputs_of(policy), outputs_of(policy)
    traced = inputs | ({_DRAWN: ArraySpec((DRAWS,), "float32")} if policy.is_mixed else {})

    def by_position(*arrays: jax.Array) -> list[jax.Array]:
        given = dict(zip(traced, arrays, strict=True))
        observation = map_leaves(lambda path, _: given[input_name(path)], policy.observation_space)
        action, memory = policy.for_one(observation, given.get(MEMORY), given.get(masks.NAME), given.get(_DRAWN))
        return [*(pick(action, path) for path, _ in leaves(policy.action_space)), memory][: len(outputs)]

    model = _converted(by_position, traced, outputs)
    _give_own_types(model.graph, inputs, outputs)
    onnx.checker.check_model(model)
    return model.SerializeToString()


def _converted(function: Callable, inputs: Signature, outputs: Signature) -> Any:
    """Converts a function of one row. It is traced first, so that the converter meets only JAX's primitives."""
    rows = [jax.ShapeDtypeStruct(each.shape, jax.dtypes.canonicalize_dtype(each.dtype)) for each in inputs.values()]
    program = jax.make_jaxpr(functools.partial(run_flat, jax.make_jaxpr(function)(*rows)))(*rows)
    own_functions = dict(vars(jax.numpy))
    try:
        return import_extra("jax2onnx", "export").to_onnx(
            jax.vmap(jaxpr_as_fun(program)),
            [jax.ShapeDtypeStruct((_BATCH, *row.shape), row.dtype) for row in rows],
            model_name="policy",
            opset=_OPSET,
            input_names=[_INNER + name for name in inputs],
            output_names=[_INNER + name for name in outputs],
        )
    except NotImplementedError as error:
        raise ValueError(f"this network has an operation that jax2onnx cannot convert: {error}") from error
    finally:
        vars(jax.numpy).update(own_functions)  # jax2onnx leaves a `cumsum` of its own there


def _give_own_types(graph: Any, inputs: Signature, outputs: Signature) -> None:
    """Puts casts around the graph, as JAX has no 64-bit types, and has it make its own random draws."""
    inner = {each.name.removeprefix(_INNER): each.type.tensor_type.elem_type for each in graph.input}
    before = [helper.make_node("Cast", [name], [_INNER + name], to=inner[name]) for name in inputs]
    if _DRAWN in inner:
        before += [
            helper.make_node("Shape", [next(iter(inputs))], ["draws/rows"], end=1),
            helper.make_node("Constant", [], ["draws/columns"], value_ints=[DRAWS]),
            helper.make_node("Concat", ["draws/rows", "draws/columns"], ["draws/shape"], axis=0),
            helper.make_node("ConstantOfShape", ["draws/shape"], ["draws/zeros"]),
            helper.make_node("RandomUniformLike", ["draws/zeros"], [_INNER + _DRAWN]),
        ]
    after = [helper.make_node("Cast", [_INNER + name], [name], to=_type_of(each)) for name, each in outputs.items()]
    nodes = [*before, *graph.node, *after]
    del graph.node[:], graph.input[:], graph.output[:]
    graph.node.extend(nodes)
    for ends, signature in (graph.input, inputs), (graph.output, outputs):
        ends.extend(
            helper.make_tensor_value_info(name, _type_of(each), [_BATCH, *each.shape])
            for name, each in signature.items()
        )


def _signature(space: spaces.Space, name_of: Callable[[tuple[Any, ...]], str]) -> Signature:
    return {name_of(path): ArraySpec(tuple(map(int, leaf.shape)), leaf.dtype.name) for path, leaf in leaves(space)}


def _memory(policy: PurePolicy, name: str) -> Signature:
    return {name: ArraySpec((policy.memory_size,), "float32")} if policy.memory_size else {}


def _type_of(array: ArraySpec) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(array.dtype))
