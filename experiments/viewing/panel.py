"""Bars beside the game, which show what a network thinks of each action."""

from typing import NamedTuple

import numpy as np
import scipy
from PIL import Image, ImageDraw, ImageFont

from jaxcade.envs.meanings import action_names
from jaxcade.envs.spec import EnvSpec
from jaxcade.experiments.viewing.video import zoomed

MAX_ROWS = 18
_ROW, _NAME, _BAR, _NUMBER, _MARGIN = 14, 96, 64, 48, 6
_BACKGROUND, _TEXT, _OTHER, _CHOSEN = (24, 24, 28), (230, 230, 230), (90, 130, 190), (255, 170, 50)


class Choice(NamedTuple):
    action: int
    outputs: np.ndarray
    is_policy: bool
    """Whether the outputs are logits, and not values."""


class Panel:
    def __init__(self, spec: EnvSpec) -> None:
        self._names, self._font = action_names(spec), ImageFont.load_default(11)

    def beside(self, picture: np.ndarray, choice: Choice) -> np.ndarray:
        """Values are drawn from the worst to the best of this step, as they differ by little."""
        numbers = scipy.special.softmax(choice.outputs) if choice.is_policy else choice.outputs
        shares = numbers if choice.is_policy else (numbers - numbers.min()) / (np.ptp(numbers) or 1)
        shown = np.sort(np.argsort(-numbers)[:MAX_ROWS])
        picture = zoomed(picture)
        left, height = picture.shape[1] + _MARGIN, max(len(picture), (len(shown) + 1) * _ROW + 2 * _MARGIN)
        canvas = Image.new("RGB", (left + _NAME + _BAR + _NUMBER + _MARGIN, height), _BACKGROUND)
        canvas.paste(Image.fromarray(picture))
        draw = ImageDraw.Draw(canvas)
        draw.text((left, _MARGIN), "probability" if choice.is_policy else "action value", _TEXT, self._font)
        for row, action in enumerate(shown, 1):
            top, is_chosen = _MARGIN + row * _ROW, action == choice.action
            bar = left + _NAME, top + 2, left + _NAME + np.nan_to_num(shares[action]) * _BAR, top + _ROW - 3
            draw.text((left, top), self._names[action], _CHOSEN if is_chosen else _TEXT, self._font)
            draw.rectangle(bar, _CHOSEN if is_chosen else _OTHER)
            draw.text((canvas.width - _MARGIN, top), f"{numbers[action]:.2f}", _TEXT, self._font, anchor="ra")
        return np.asarray(canvas)
