"""Draw Animal-AI arenas as the agent first sees them, and from above."""

import argparse
import functools
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxcade.envs.spec import PHYSICS, ArenaProtocol
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import check_destination, reporting_mistakes
from jaxcade.experiments.run.config import MAX_SEED
from jaxcade.networks.validation import Settings, setting

_MOST_ARENAS = 12


@dataclass(frozen=True, kw_only=True)
class ShowSettings(Settings):
    out: str = setting("arena.png", "The .png file to write.")
    seed: int = setting(0, "Decides whatever the file leaves to chance.", low=0, high=MAX_SEED)
    steps: int = setting(0, "Let so many steps pass first, with the agent standing still.", low=0, high=10_000)
    physics: str = setting("current", "Whose physics and field of view.", choices=PHYSICS)


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("path", metavar="PATH", help="An arena file, a folder of them, or a curriculum's name.")
    add_flags(parser, ShowSettings, defaults=True)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings = ShowSettings(**typed(options, ShowSettings))
        if (out := Path(settings.out).expanduser()).suffix.lower() != ".png":
            raise ValueError(f"--out {out} is not a .png file's name")
        check_destination("--out", out)

        import numpy as np

        from jaxcade.envs.arena.exam import Exam
        from jaxcade.envs.arena.sources import plans_in
        from jaxcade.experiments.viewing.sheet import draw_sheet

        plans = [each for plan in plans_in(options["path"].removeprefix("arena:")) for each in plan.chain]
        if len(plans) > _MOST_ARENAS:
            print(f"These are the first {_MOST_ARENAS} of {len(plans):,} arenas.", file=sys.stderr)
        plans = [replace(plan, then=None) for plan in plans[:_MOST_ARENAS]]
        seeds = np.array([[settings.seed, copy] for copy in range(len(plans))], np.uint32)
        exam = Exam(plans, seeds, ArenaProtocol(resolution=0, time_rule="current", physics=settings.physics))
        exam.reset()
        for _ in range(settings.steps):
            exam.step(np.zeros(len(plans), int))
        titles = [f"{copy + 1}: {Path(plan.source).name}" for copy, plan in enumerate(plans)]
        draw_sheet(
            out, {title: functools.partial(_draw, exam.render(copy)) for copy, title in enumerate(titles)}, (5, 2.8)
        )
    return 0


def _draw(picture: Any, axes: Any) -> None:
    axes.imshow(picture)
    axes.set_axis_off()
