"""Plays every arena once, in batches of a like size and length."""

import functools
import itertools
import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jaxcade.envs.arena.config import ArenaConfig
from jaxcade.envs.arena.exam import Exam
from jaxcade.envs.arena.layout import room_for
from jaxcade.envs.arena.plan import ArenaPlan, openings
from jaxcade.envs.arena.sources import files_in
from jaxcade.envs.spec import ArenaProtocol
from jaxcade.experiments.testbed.results import Result, category_of
from jaxcade.experiments.testbed.trajectories import Trajectories
from jaxcade.handlers import evaluate
from jaxcade.handlers.rollout import Player

_MOST_COPIES = 32
_FILMED_STEP, _MOST_PICTURES = 3, 150
"""A film shows every third step of an arena, and stops after this many pictures of it."""


def named_plans(path: str) -> dict[str, ArenaPlan]:
    """Returns the arenas by file name, with the id where a file holds several. All are checked before any is played."""
    plans = {}
    for file in files_in(path):
        arenas = ArenaConfig(file).arenas
        opening = set(map(id, openings(arenas.values())))
        for number, plan in ((number, plan) for number, plan in arenas.items() if id(plan) in opening):
            room_for(plan)
            plans[file.name + f" #{number}" * (len(arenas) > 1)] = plan
    return plans


def play_all(
    plans: dict[str, ArenaPlan],
    player: Player,
    protocol: ArenaProtocol,
    seed: int,
    normalization: dict[str, Any] | None = None,
    films: dict[str, list[np.ndarray]] | None = None,
    trajectories: Trajectories | None = None,
) -> Iterator[Result]:
    """Plays each arena once and yields its result, adding pictures to `films` for each name in it.

    An arena's spawns depend on the seed and its name alone.
    """
    order = sorted(plans, key=lambda name: (_size_class(plans[name]), plans[name].t))
    for parts, group in itertools.groupby(order, lambda name: _size_class(plans[name])):
        alike = list(group)
        copies = min(len(alike), _MOST_COPIES)
        for start in range(0, len(alike), copies):
            names = alike[start : start + copies]
            filled = names + names[:1] * (copies - len(names))
            seeds = np.array([[seed, zlib.crc32(name.encode(errors="replace"))] for name in filled], np.uint32)
            exam = Exam(
                [plans[name] for name in filled], seeds, protocol, parts, normalization, trajectories is not None
            )
            reels = {copy: films[name] for copy, name in enumerate(names) if name in films} if films else {}
            exam.watch = _filming(exam, reels, max(1, _FILMED_STEP // protocol.action_repeat))
            record = trajectories.recorder(exam, names) if trajectories else None
            played = evaluate(exam, player, len(names), record=record)
            for name, score, steps in zip(names, played.scores, played.lengths, strict=True):
                yield Result(name, round(score, 6), plans[name].chain[-1].pass_mark, steps)


def first_of_each_category(plans: dict[str, ArenaPlan]) -> list[str]:
    return sorted({category_of(name): name for name in reversed(plans)}.values())


def _size_class(plan: ArenaPlan) -> int:
    """Returns the room that an arena needs, rounded up to a power of four, as each size is compiled apart."""
    return 4 ** math.ceil(math.log2(room_for(plan)) / 2)


def _filming(exam: Exam, reels: dict[int, list[np.ndarray]], period: int) -> Callable[[], None]:
    def film(decisions: Iterator[int]) -> None:
        if reels and next(decisions) % period == 0:
            for copy in list(reels):
                reels[copy].append(exam.render(copy))
                if exam.ended[copy] or len(reels[copy]) == _MOST_PICTURES:
                    del reels[copy]

    return functools.partial(film, itertools.count())
