"""Bars beside the game, which show what a network thinks of each action."""

from typing import Any, NamedTuple

import numpy as np
import scipy
from PIL import Image, ImageDraw, ImageFont

from jaxcade.envs.meanings import action_names
from jaxcade.envs.spec import EnvSpec
from jaxcade.experiments.viewing.video import zoomed
from jaxcade.masks import is_forbidden

MAX_ROWS = 18
_ROW, _NAME, _BAR, _NUMBER, _MARGIN = 14, 96, 64, 48, 6
_BACKGROUND, _TEXT, _OTHER, _CHOSEN = (24, 24, 28), (230, 230, 230), (90, 130, 190), (255, 170, 50)


class Choice(NamedTuple):
    action: Any
    """The action is an index or a vector."""
    outputs: np.ndarray
    is_policy: bool
    """This says whether the outputs are logits, and not values."""


class Panel:
    def __init__(self, spec: EnvSpec) -> None:
        self._names, self._font = action_names(spec), ImageFont.load_default(11)
        self._controls = spec.controls

    def beside(self, picture: np.ndarray, choice: Choice) -> np.ndarray:
        title, numbers, shares, chosen = (self._of_vector if self._controls else self._of_index)(choice)
        rows = np.flatnonzero(~np.isnan(numbers))
        shown = rows[:MAX_ROWS] if self._controls else np.sort(rows[np.argsort(-numbers[rows])][:MAX_ROWS])
        picture = zoomed(picture)
        left, height = (
            picture.shape[1] + _MARGIN,
            max(len(picture), (min(len(numbers), MAX_ROWS) + 1) * _ROW + 2 * _MARGIN),
        )
        canvas = Image.new("RGB", (left + _NAME + _BAR + _NUMBER + _MARGIN, height), _BACKGROUND)
        canvas.paste(Image.fromarray(picture))
        draw = ImageDraw.Draw(canvas)
        draw.text((left, _MARGIN), title, _TEXT, self._font)
        for row, action in enumerate(shown, 1):
            top, is_chosen = _MARGIN + row * _ROW, action in chosen
            bar = left + _NAME, top + 2, left + _NAME + np.nan_to_num(shares[action]) * _BAR, top + _ROW - 3
            draw.text((left, top), self._names[action], _CHOSEN if is_chosen else _TEXT, self._font)
            draw.rectangle(bar, _CHOSEN if is_chosen else _OTHER)
            draw.text((canvas.width - _MARGIN, top), f"{numbers[action]:.2f}", _TEXT, self._font, anchor="ra")
        return np.asarray(canvas)

    def _of_index(self, choice: Choice) -> tuple[str, np.ndarray, np.ndarray, list[int]]:
        """Returns a title, each row's number or NaN to hide it, the length of its bar, and the chosen rows.

        Values are drawn from the worst to the best of this step, as they differ by little.
        """
        numbers = scipy.special.softmax(choice.outputs) if choice.is_policy else choice.outputs
        numbers = np.where(is_forbidden(choice.outputs), np.nan, numbers)
        low, high = (0, 1) if choice.is_policy else (np.nanmin(numbers), np.nanmax(numbers))
        title = "probability" if choice.is_policy else "action value"
        return title, numbers, (numbers - low) / ((high - low) or 1), [int(choice.action)]

    def _of_vector(self, choice: Choice) -> tuple[str, np.ndarray, np.ndarray, list[int]]:
        """Returns the title, numbers, bars and chosen rows for an action that is a vector.

        The rows have each choice's probability, and then each continuous number as it was played, from -1 to 1.
        """
        sizes = self._controls.choices if self._controls else ()
        starts = np.cumsum([0, *sizes])
        chances = [scipy.special.softmax(each) for each in np.split(choice.outputs, starts[1:])[:-1]]
        played = choice.action[len(sizes) :]
        chosen = (starts[:-1] + choice.action[: len(sizes)]).astype(int).tolist()
        shares = np.concatenate([*chances, (played.clip(-1, 1) + 1) / 2])
        return "action", np.concatenate([*chances, played]), shares, chosen
