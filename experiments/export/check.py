"""Plays made-up episodes with an ONNX file and with `predict`, and compares their actions."""

from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from jaxcade import masks
from jaxcade.envs.names import import_extra
from jaxcade.envs.observations.own_spaces import MOST_BOUNDS
from jaxcade.envs.observations.spaces import leaves, map_leaves, pick
from jaxcade.experiments.export.onnx_file import MEMORY, NEXT_MEMORY, input_name, inputs_of, output_name

if TYPE_CHECKING:
    from jaxcade.experiments.agent import Agent

onnxruntime = import_extra("onnxruntime", "export")

STEPS, ROWS = 8, 13
_MOST_TIES = 0.02
"""Rounding may break a near tie the other way, in this share of the actions."""
_REPEATS, _MOST_CHANCE = 2_000, 0.08
"""In so many draws, chance moves an action's share by this much less than once in a million times."""


def check_against_predict(file: bytes, agent: "Agent") -> None:
    """Raises ValueError unless the file plays as the agent does."""
    policy, rng = agent.policy, np.random.default_rng(0)
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    names, inputs = [each.name for each in session.get_outputs()], inputs_of(policy)
    distinct, repeats = (1, _REPEATS) if policy.is_mixed else (ROWS, 1)
    rows, state, misses = distinct * repeats, None, []
    memory = np.zeros((rows, policy.memory_size), np.float32)
    for step in range(STEPS):
        seen = {input_name(path): _made_up(leaf, distinct, rng) for path, leaf in leaves(policy.observation_space)}
        for name in inputs:
            if name.partition(".")[0] == masks.NAME and policy.mask_size:
                seen[name] = (rng.random((distinct, *inputs[name].shape)) < 0.7).astype(inputs[name].dtype)
        seen = {name: each.repeat(repeats, 0) for name, each in seen.items()}
        starts = (rng.random(distinct) < 0.2).repeat(repeats) | (step == 0)
        carried = {MEMORY: memory * ~starts[:, None]} if policy.memory_size else {}
        results = dict(zip(names, session.run(None, seen | carried), strict=True))
        observation = map_leaves(lambda path, _: seen[input_name(path)], policy.observation_space)  # noqa: B023
        mask = seen.get(masks.NAME) if policy.mask_size else None
        action, state = agent.predict(observation, state, starts, None if policy.is_mixed else True, mask)
        memory, compare = results.get(NEXT_MEMORY, memory), _share_differs if policy.is_mixed else _rows_differ
        misses += [compare(results[output_name(path)], pick(action, path)) for path, _ in leaves(policy.action_space)]
    if np.mean(misses) > _MOST_TIES:
        raise ValueError(f"the ONNX file differs from predict in {np.mean(misses):.0%} of its actions; none is written")


def _made_up(space: Any, rows: int, rng: np.random.Generator) -> np.ndarray:
    if isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.low.size > MOST_BOUNDS:
        return rng.integers(0, 256, (rows, *space.shape), np.uint8)
    if isinstance(space, spaces.Box) and space.dtype.kind == "f":  # type: ignore[union-attr]
        return rng.standard_normal((rows, *space.shape)).clip(space.low, space.high).astype(space.dtype)
    space.seed(int(rng.integers(2**31)))
    return np.array([space.sample() for _ in range(rows)], space.dtype)


def _rows_differ(exported: np.ndarray, predicted: np.ndarray) -> float:
    tolerance = 1e-3 * np.abs(predicted).max(0) + 1e-5 if predicted.dtype.kind == "f" else 0
    is_close = np.abs(exported.astype(float) - predicted) <= tolerance
    return 1 - is_close.reshape(len(exported), -1).all(1).mean()


def _share_differs(exported: np.ndarray, predicted: np.ndarray) -> float:
    """Returns whether two samples of a mixed strategy differ by more than chance."""
    if predicted.dtype.kind == "f":  # `predict` adds noise to continuous actions, and the file does not
        return 0.0
    gaps = [np.mean(exported == action) - np.mean(predicted == action) for action in np.unique(predicted)]
    return float(np.abs(gaps).max() > _MOST_CHANCE)
