"""The Atari suite's measure: each game's share of a published score, their geometric mean, and a run's worst fall."""

import math
from collections.abc import Iterable
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from jaxcade.experiments.report.references import RANDOM_AND_HUMAN

ANCHOR_STEPS = 250_000, 500_000, 750_000, 1_000_000
ANCHORS = {
    "pong": (-19.0, -1.2, 11.3, 14.8),
    "boxing": (2.5, 36.0, 65.9, 78.6),
    "breakout": (4.7, 30.9, 68.3, 110.7),
    "kangaroo": (58.8, 205.5, 748.1, 1282.5),
    "seaquest": (218.7, 700.5, 1846.1, 2937.9),
    "freeway": (2.7, 21.1, 28.2, 30.8),
    "battle_zone": (4747.5, 13863.4, 18975.6, 20408.2),
    "name_this_game": (3128.8, 6781.4, 8387.9, 9241.9),
    "phoenix": (1082.4, 2642.1, 4728.2, 5709.5),
    "ms_pacman": (575.7, 1187.1, 1539.4, 1852.9),
    "space_invaders": (188.6, 463.6, 700.4, 751.3),
    "asterix": (464.7, 2004.2, 2801.0, 3065.5),
}
"""Google Dopamine's IQN with the Impala network: the training scores of the 250,000 steps before each of those."""
SETS = {"tuning": list(ANCHORS)[:6], "reporting": list(ANCHORS)[6:]}
WINDOW = 100_000
LEAST_SHARE, SHARE_THAT_CAN_FALL = 0.05, 0.2


class Outcome(NamedTuple):
    game: str
    steps: int
    score: float
    """The mean of the training games that ended in the last quarter of the steps."""
    means: list[float | None]
    """The same for each window. None where no game ended."""

    @classmethod
    def of(cls, game: str, steps: int, ends: np.ndarray, scores: np.ndarray) -> "Outcome":
        def mean(start: float, stop: float) -> float:
            inside = scores[(ends > start) & (ends <= stop)]
            return round(float(inside.mean()), 2) if len(inside) else math.nan

        means = [mean(stop - WINDOW, stop) for stop in range(WINDOW, steps + 1, WINDOW)]
        return cls(game, steps, mean(0.75 * steps, steps), [None if math.isnan(each) else each for each in means])

    @property
    def share(self) -> float:
        return max(self._share_of(self.score), LEAST_SHARE)

    @property
    def fall(self) -> float:
        """The largest drop from an earlier window, as a part of what that window had gained over random play."""
        shares = np.array([self._share_of(mean) for mean in self.means if mean is not None])
        peaks = np.maximum.accumulate(shares)
        counts = peaks > SHARE_THAT_CAN_FALL
        return float((1 - shares[counts] / peaks[counts]).max(initial=0))

    def _share_of(self, score: float) -> float:
        random = RANDOM_AND_HUMAN[self.game][0]
        return (score - random) / (ANCHORS[self.game][-1] - random)


def suite_score(outcomes: Iterable[Outcome]) -> float:
    return geometric_mean(outcome.share for outcome in outcomes)
