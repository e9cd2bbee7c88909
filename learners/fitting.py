"""Whether a network fits an environment, and which one would."""

from dataclasses import replace
from typing import TYPE_CHECKING

from envs.screens import SCREENS
from envs.spec import AtariProtocol, EnvSpec

if TYPE_CHECKING:  # settings import this, and `--help` must not wait for JAX
    from networks.cnn import CNN

_SMALLEST_FAST_SIDE = 48


def fitting_network(spec: EnvSpec) -> str:
    images = [part.shape for part in spec.parts if len(part.shape) > 1]
    return "fast" if any(min(shape[:2]) >= _SMALLEST_FAST_SIDE for shape in images) else "grid" if images else "mlp"


def protocol_of(cnn: "CNN") -> AtariProtocol | None:
    """How Atari must be set up for these weights. A legacy file does not say, but its input shape does."""
    if cnn.environment:
        return EnvSpec.from_json(cnn.environment).atari
    if not cnn.was_loaded or isinstance(cnn.inpShape, dict):
        return None
    legacy = AtariProtocol(frame_skip=cnn.inpShape[1], screen="legacy")
    return replace(legacy, screen="early") if cnn.inpShape[2:] == SCREENS["early"].shape else legacy


def note_bursts(cnn: "CNN", spec: EnvSpec | None) -> None:
    """A legacy file cannot say that its stack is the frames of one step, so the environment says it."""
    if spec and spec.gives_bursts and not cnn.environment:
        cnn.environment = spec.to_json()


def check_actions(cnn: "CNN", count: int, game: str = "the game") -> None:
    if count != cnn.outputNum:
        raise ValueError(
            f"the network is for {cnn.outputNum} actions, and {game} has {count}; use it on a game with as many"
        )


def check_fit(cnn: "CNN", spec: EnvSpec, protocol: AtariProtocol | None, frame_shape: object) -> None:
    """`protocol` and `frame_shape` are what the network knows."""
    name = spec.id or "this environment"
    check_actions(cnn, len(spec.actions), name)
    if protocol and spec.atari and protocol.screen != spec.atari.screen:
        raise ValueError(
            f"these weights know the {protocol.screen} screen, not the {spec.atari.screen} one; "
            "make the environment with protocol=learner.protocol"
        )
    if (given := spec.map_parts(lambda part: part.shape)) != frame_shape:
        raise ValueError(
            f"this network takes observations of shape {frame_shape}, and {name} gives {given}; "
            "`for_env` builds a learner that fits"
        )
