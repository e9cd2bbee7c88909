"""Several pictures with titles, in one PNG file."""

import io
import math
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from jaxcade.networks.files.atomic import write_atomically


def draw_sheet(path: Path, panels: Mapping[str, Callable[[Any], Any]], inches: tuple[float, float]) -> None:
    """Writes the panels to one PNG file. Each draws on its own Matplotlib axes, of about the size `inches`."""
    from matplotlib.figure import Figure

    columns = math.ceil(math.sqrt(len(panels) * inches[1] / inches[0]) - 0.1) or 1
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(columns * inches[0], rows * inches[1]), layout="constrained")
    for index, (title, draw) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        axes.set_title(title, parse_math=False, fontsize=9)
        draw(axes)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())
    print(f"The picture is {path}", file=sys.stderr)
