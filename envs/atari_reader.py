"""Reads Atari as other libraries show it: the console's pictures, small frames, or stacks of those."""

import warnings
from typing import NamedTuple

import numpy as np

from jaxcade.envs.motion import pooled_by_estimate
from jaxcade.envs.readers import Reader, Reading, exactly
from jaxcade.envs.screens import CROPS, grey, screen_spec, shrink
from jaxcade.envs.spec import AtariProtocol, Observation

_PICTURE_HEIGHTS = 210, 214, 220, 230, 250
_PICTURE_WIDTH = 160


class _Layout(NamedTuple):
    """How one observation is arranged."""

    shape: tuple[int, ...]
    is_picture: bool
    stack_axis: int | None = None


class AtariReader(Reader):
    """`shape` is that of one observation, if the user has named an environment."""

    def __init__(self, protocol: AtariProtocol, stack: int, shape: tuple[int, ...] | None = None) -> None:
        screen = protocol.screen
        self._screen, self._frame_skip, self._stack = screen, protocol.frame_skip, stack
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

    def read(self, observation: Observation, count: int | None) -> Reading:
        if isinstance(observation, tuple | dict):
            raise self._refusal(f"a {type(observation).__name__}")
        array = np.asarray(observation)
        one, many = self._layouts.get(array.shape), self._layouts.get(array.shape[1:])
        # (4, 84, 84) is one stack, unless the caller has shown that there are four games.
        layout = many if many and (not one or len(array) in (1, count)) else one
        if not layout or not array.size:
            raise self._refusal(f"shape {array.shape}")
        try:
            frames = self._frames(array.reshape(-1, *layout.shape), layout)
        except ValueError as error:
            raise self._refusal(str(error)) from None
        is_stack = frames.shape[1] > 1
        self._warn_of_other_frames(layout, is_stack)
        needs_pooling = layout.is_picture and self._screen == "pooled"
        return Reading(frames if is_stack else frames[:, 0], layout is many, is_stack, needs_pooling)

    def on_host(self, reading: Reading, earlier: np.ndarray | None) -> np.ndarray:
        if not reading.needs_earlier:
            return reading.batch
        pictures = reading.batch
        if earlier is not None:
            pairs = zip(earlier, pictures, strict=True)
            pictures = np.stack([pooled_by_estimate(*pair, self._frame_skip) for pair in pairs])
        return shrink(pictures, self._frame.shape)

    def _frames(self, batch: np.ndarray, layout: _Layout) -> np.ndarray:
        """(N, 1 or stack, height, width). Pictures that are still to be pooled keep their size."""
        if layout.stack_axis is None:
            batch = batch[:, None]
        elif layout.stack_axis == -1:
            batch = np.moveaxis(batch, -1, 1)
        if not layout.is_picture:
            is_unscaled = batch.dtype == np.uint8 and self._frame.dtype != "uint8"
            return exactly(batch / np.float32(255) if is_unscaled else batch, self._frame.dtype)
        pictures = exactly(batch, np.uint8)
        pictures = grey(pictures) if pictures.ndim == 5 else pictures
        return self._crop(pictures) if self._crop else pictures.copy()  # a copy, as it is kept for the next step

    def _warn_of_other_frames(self, layout: _Layout, is_stack: bool) -> None:
        if self._screen == "legacy" and not layout.is_picture:
            warnings.warn(
                "these weights know the playing field alone, and play badly on whole pictures that were shrunk to "
                "84x84. Unless these frames are jaxcade's legacy screen, pass the console's own pictures.",
                stacklevel=4,
            )
        if self._screen == "pooled" and layout.is_picture:
            warnings.warn(
                "training pooled the last two pictures of each step, and the one that is not shown here has to be "
                "estimated. Games whose objects flicker or jump will score less; AtariPreprocessing needs no estimate.",
                stacklevel=4,
            )
        if self._screen == "burst" and not is_stack:
            warnings.warn(
                f"these weights know the {self._stack} successive frames of one step, and may play badly on one frame "
                f"from each step. Pass all {self._stack} as one observation.",
                stacklevel=4,
            )

    def _refusal(self, given: str) -> ValueError:
        frame, stack = self._frame.shape, self._stack
        return ValueError(
            f"this agent takes an Atari picture of bytes, (210, 160, 3) or (210, 160); a {self._frame.dtype} frame, "
            f"{frame} or {(*frame, 1)}; a stack of frames, {(stack, *frame)} or {(*frame, stack)}; "
            f"or a batch with one more axis in front, and got {given}"
        )
