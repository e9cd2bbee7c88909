"""Whether a network fits an environment, and which one would."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from envs.screens import SCREENS
from envs.spec import ArenaProtocol, AtariProtocol, EnvSpec

if TYPE_CHECKING:  # settings import this, and `--help` must not wait for JAX
    from networks.model import Model

_SMALLEST_FAST_SIDE = 48


def fitting_network(spec: EnvSpec) -> str:
    images = [part.shape for part in spec.parts if len(part.shape) > 1]
    return "fast" if any(min(shape[:2]) >= _SMALLEST_FAST_SIDE for shape in images) else "grid" if images else "mlp"


def fitting_stack(spec: EnvSpec) -> int:
    """A picture shows no speed; an arena's velocity does, as a vector or a board of several planes usually does."""
    images = [part.shape for part in spec.parts if len(part.shape) > 1 and not spec.arena]
    return 4 if any(len(shape) == 2 or shape[2] == 1 for shape in images) else 2 if images else 1


def fitting_scaling(spec: EnvSpec) -> dict[str, str]:
    """For the presets that divide by 255, which suits only bytes."""
    return {"input_scaling": "none"} if any(part.dtype != "uint8" for part in spec.parts) else {}


def protocol_of(cnn: "Model") -> AtariProtocol | None:
    """How Atari must be set up for these weights. A legacy file does not say, but its input shape does."""
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).atari
    if not cnn.was_loaded or isinstance(cnn.inpShape, dict):
        return None
    legacy = AtariProtocol(frame_skip=cnn.inpShape[1], screen="legacy")
    return replace(legacy, screen="early") if cnn.inpShape[2:] == SCREENS["early"].shape else legacy


def arena_protocol_of(cnn: "Model") -> ArenaProtocol | None:
    return EnvSpec.from_json(cnn.environment).arena if cnn.environment else None


def normalization_of(cnn: "Model") -> dict[str, Any] | None:
    """The statistics that these weights' observations were scaled by, if they were."""
    return EnvSpec.from_json(cnn.environment).normalization if cnn.environment else None


def note_bursts(cnn: "Model", spec: EnvSpec | None) -> None:
    """A legacy file cannot say that its stack is the frames of one step, so the environment says it."""
    if spec and spec.gives_bursts and not cnn.environment:
        cnn.environment = spec.to_json()


def check_actions(cnn: "Model", count: int, game: str = "the game") -> None:
    if count != cnn.outputNum:
        raise ValueError(
            f"the network is for {cnn.outputNum} actions, and {game} has {count}; use it on a game with as many"
        )


def check_fit(cnn: "Model", spec: EnvSpec, protocol: AtariProtocol | None, frame_shape: object) -> None:
    """`protocol` and `frame_shape` are what the network knows."""
    name = spec.id or "this environment"
    check_actions(cnn, len(spec.actions), name)
    if protocol and spec.atari and protocol.screen != spec.atari.screen:
        raise ValueError(
            f"these weights know the {protocol.screen} screen, not the {spec.atari.screen} one; "
            "make the environment with protocol=learner.protocol"
        )
    spec.warn_of_other_sprites((cnn.environment or {}).get("sprites", ""))
    if cnn.environment and bool(normalization_of(cnn)) != bool(spec.normalization):
        wanted = not spec.normalization
        raise ValueError(f"these weights know {'normalised' if wanted else 'raw'} observations; use normalize={wanted}")
    if (given := spec.map_parts(lambda part: part.shape)) != frame_shape:
        raise ValueError(
            f"this network takes observations of shape {frame_shape}, and {name} gives {given}; "
            "`for_env` builds a learner that fits"
        )


def note_environment(cnn: "Model", spec: EnvSpec) -> None:
    """Refuses an environment that the network does not fit, and notes any other for the weights file."""
    shapes, skipped = cnn.inpShape, 1 + len(_stack_axes(spec, cnn.frame_stack))
    frame = {name: shape[skipped:] for name, shape in shapes.items()} if isinstance(shapes, dict) else shapes[skipped:]
    check_fit(cnn, spec, protocol_of(cnn), frame)
    cnn.environment = spec.to_json()


def input_shapes(spec: EnvSpec, frame_stack: int) -> Any:
    return spec.map_parts(lambda part: (None, *_stack_axes(spec, frame_stack), *part.shape))


def blank_stacks(spec: EnvSpec, frame_stack: int, num_envs: int) -> Any:
    return spec.map_parts(lambda part: np.zeros((num_envs, *_stack_axes(spec, frame_stack), *part.shape), part.dtype))


def _stack_axes(spec: EnvSpec, frame_stack: int) -> tuple[int, ...]:
    """What a stack has before the axes of an observation. A burst is a stack already."""
    return () if spec.gives_bursts else (frame_stack,)
