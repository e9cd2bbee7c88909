"""Each step of an agent in the arena, as a table and as paths seen from above."""

import csv
import io
import math
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxcade.envs import Environment
from jaxcade.envs.arena.kinds import AGENT, HIDDEN_ZONE, KINDS
from jaxcade.envs.arena.overhead import from_above
from jaxcade.envs.arena.parts import SIDE
from jaxcade.experiments.commands.mistakes import check_destination
from jaxcade.experiments.viewing.sheet import draw_sheet
from jaxcade.handlers import Rollout
from jaxcade.networks.files.atomic import write_atomically

MOST_DRAWN = 16
COLUMNS = "episode", "step", "x", "y", "z", "heading", "vx", "vy", "vz", "action", "reward", "health", "touched"
_NAMES = np.array([kind.name if index != HIDDEN_ZONE else "DataZone" for index, kind in enumerate(KINDS)])
_from_above = jax.jit(from_above, static_argnames="side")


class Trajectories:
    """`Trajectories` collects each step of the agent, and writes a table and a picture of its paths.

    `drawn` names the episodes for the picture. Without it, the picture has the first ones.
    """

    def __init__(self, file: str, drawn: Collection[str] | None = None) -> None:
        self._path, self._drawn = Path(file).expanduser(), drawn
        if self._path.suffix.lower() != ".csv":
            raise ValueError(f"--trajectories {file} is not a .csv file's name")
        check_destination("--trajectories", self._path)
        self._rows: dict[str, list[list[Any]]] = {}
        self._maps: dict[str, np.ndarray] = {}

    def recorder(self, env: Environment, names: Sequence[str] = (), also: Any = None) -> Callable[[Rollout], None]:
        """Returns a `record` function for `evaluate` on a traced arena.

        Without `names` for the arena's copies, the episodes are numbered.
        """
        playing: dict[int, str] = {}

        def record(step: Rollout) -> None:
            worlds = jax.device_get(env.trace)
            health, degrees = np.asarray(worlds.health), np.degrees(worlds.heading)
            for copy in map(int, np.flatnonzero(step.valid[0])):
                if step.first[0, copy]:
                    playing[copy] = names[copy] if names else str(len(self._rows) + 1)
                    self._begin(playing[copy], jax.tree.map(lambda part, copy=copy: part[copy], worlds))
                rows, agent = self._rows[playing[copy]], worlds.agent
                numbers = *agent.position[copy], degrees[copy], *agent.velocity[copy]
                outcome = step.action[0, copy], step.reward[0, copy], health[copy]
                touched = _NAMES[AGENT + 1 :][worlds.touched[copy, AGENT + 1 :]]
                rows.append(
                    [len(rows) + 1, *(round(each.item(), 6) for each in (*numbers, *outcome)), ";".join(touched)]
                )
            if also:
                also(step)

        return record

    def _begin(self, name: str, world: Any) -> None:
        self._rows[name] = []
        if len(self._maps) < MOST_DRAWN and (self._drawn is None or name in self._drawn):
            self._maps[name] = np.asarray(_from_above(world.scenery.parts, world.agent.position, world.heading, 320))

    def write(self) -> None:
        text = io.StringIO()
        table = csv.writer(text)
        table.writerow(COLUMNS)
        for name in sorted(self._rows, key=_natural):
            as_text = "'" * name.startswith(("=", "+", "-", "@")) + name  # or a spreadsheet would run it
            table.writerows([as_text, *row] for row in self._rows[name])
        write_atomically(self._path, text.getvalue().encode(errors="replace"))
        titles = {name: f"{name}: score {math.fsum(row[-3] for row in self._rows[name]):.2f}" for name in self._maps}
        order = sorted(self._maps, key=_natural)
        draw_sheet(self._path.with_suffix(".png"), {titles[name]: self._panel(name) for name in order}, (3.2, 3.4))

    def _panel(self, name: str) -> Callable[[Any], None]:
        def draw(axes: Any) -> None:
            x, z = np.array([row[1:4:2] for row in self._rows[name]]).T
            axes.imshow(self._maps[name], extent=(0, SIDE, 0, SIDE))
            axes.plot(x, z, "-o", color="cyan", linewidth=1.2, markevery=[-1], markersize=4)
            axes.set(xlim=(0, SIDE), ylim=(0, SIDE), xlabel="x", ylabel="z")

        return draw


def _natural(name: str) -> tuple[int, str]:
    return len(name) * name.isdigit(), name
