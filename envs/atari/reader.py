"""Reads Atari as other libraries show it: the console's pictures, small frames, or stacks of those."""

from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from jaxcade.envs.observations.readers import Reader, Reading, exactly
from jaxcade.envs.observations.screens import CROPS, grey, screen_spec
from jaxcade.envs.spec import AtariProtocol, Observation

_PICTURE_HEIGHTS = 210, 214, 220, 230, 250
_PICTURE_WIDTH = 160


class _Layout(NamedTuple):
    """A layout says how one observation is arranged."""

    shape: tuple[int, ...]
    is_picture: bool
    stack_axis: int | None = None


class AtariReader(Reader):
    """This reader turns Atari observations into the frames that training saw.

    `shape` is that of one observation, if the user has named an environment.
    """

    def __init__(self, protocol: AtariProtocol, stack: int, shape: tuple[int, ...] | None = None) -> None:
        screen = protocol.screen
        self._screen, self._stack = screen, stack
        single = "early" if screen == "burst" else screen
        self._frame, self._crop = screen_spec(single), CROPS.get(single)
        frame = self._frame.shape
        layouts = [_Layout(frame, False)]
        for size in {1, stack}:
            layouts += [_Layout((size, *frame), False, 0), _Layout((*frame, size), False, -1)]
        for height in _PICTURE_HEIGHTS:
            for colours in (), (1,), (3,):
                picture = (height, _PICTURE_WIDTH, *colours)
                layouts += [_Layout(picture, True)] + [_Layout((stack, *picture), True, 0)] * (screen == "burst")
        self._layouts = {each.shape: each for each in layouts if shape in (None, each.shape)}
        if not self._layouts:
            raise self._refusal(f"shape {shape}")
        usual = {"legacy": (_PICTURE_HEIGHTS[0], _PICTURE_WIDTH, 3), "burst": (stack, *frame)}.get(screen, frame)
        self._usual = self._layouts[shape or usual]
        is_bytes = self._usual.is_picture or self._frame.dtype == "uint8"
        self.space = spaces.Box(0, 255 if is_bytes else 1, self._usual.shape, np.uint8 if is_bytes else np.float32)

    def read(self, observation: Observation, count: int | None) -> Reading:
        if isinstance(observation, tuple | dict):
            raise self._refusal(f"a {type(observation).__name__}")
        array = np.asarray(observation)
        one, many = self._layouts.get(array.shape), self._layouts.get(array.shape[1:])
        # (4, 84, 84) is one stack, unless the caller has shown that there are four games.
        layout = many if many and (not one or len(array) in (1, count)) else one
        if not layout or not array.size:
            raise self._refusal(f"shape {array.shape}")
        self._check_is_exact(layout)
        try:
            batch = self._typed(array.reshape(-1, *layout.shape), layout)
        except ValueError as error:
            raise self._refusal(str(error)) from None
        frames = self._frames(batch, layout)
        return Reading(frames, layout is many, frames.ndim > 3)

    def unchecked(self, batch: Observation) -> Observation:
        self._check_is_exact(self._usual)
        return self._frames(batch, self._usual)

    def _typed(self, batch: np.ndarray, layout: _Layout) -> np.ndarray:
        if layout.is_picture:
            return exactly(batch, np.uint8)
        is_unscaled = batch.dtype == np.uint8 and self._frame.dtype != "uint8"
        return exactly(batch / np.float32(255) if is_unscaled else batch, self._frame.dtype)

    def _frames(self, batch: np.ndarray, layout: _Layout) -> np.ndarray:
        """Returns a frame for each observation, or a stack if it holds several."""
        if layout.stack_axis is None:
            batch = batch[:, None]
        elif layout.stack_axis == -1:
            batch = batch.transpose(0, 3, 1, 2)
        if layout.is_picture:
            assert self._crop
            batch = self._crop(grey(batch) if batch.ndim == 5 else batch)
        return batch if batch.shape[1] > 1 else batch[:, 0]

    def _check_is_exact(self, layout: _Layout) -> None:
        """Refuses observations that have the right shape, and cannot give the frames that training saw."""
        if self._screen == "pooled" and layout.is_picture:
            raise ValueError(
                "these weights know the brighter of each step's last two pictures, and the console's picture shows "
                'only the last. Play in jaxcade.envs.AtariFrames(gymnasium.make("ALE/Pong-v5", frameskip=1)), '
                "or in AtariPreprocessing"
            )
        if self._screen == "legacy" and not layout.is_picture:
            raise ValueError("these weights know the playing field alone, so pass the console's own pictures")
        if self._screen == "burst" and (layout.stack_axis is None or layout.shape[layout.stack_axis] == 1):
            raise ValueError(f"these weights know all {self._stack} frames of a step, so pass them as one observation")

    def _refusal(self, given: str) -> ValueError:
        frame, stack = self._frame.shape, self._stack
        return ValueError(
            f"this agent takes an Atari picture of bytes, (210, 160, 3) or (210, 160); a {self._frame.dtype} frame, "
            f"{frame} or {(*frame, 1)}; a stack of frames, {(stack, *frame)} or {(*frame, stack)}; "
            f"or a batch with one more axis in front, and got {given}"
        )
