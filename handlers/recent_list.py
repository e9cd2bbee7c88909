"""Lists for statistics that would otherwise grow for as long as a run."""

from collections import deque
from collections.abc import Iterable
from statistics import fmean


class RecentList(list):
    """This list drops its oldest tenth on outgrowing `limit`, which may be changed."""

    limit = 1_000_000

    def append(self, item: object) -> None:
        super().append(item)
        if len(self) > self.limit:
            del self[: len(self) - self.limit + self.limit // 10]


class RecentMeans:
    """This class keeps the metrics that the last `size` updates reported, by name, and gives their means."""

    def __init__(self, size: int, state: Iterable[dict[str, float]] = ()) -> None:
        self._updates = deque(state, size)

    def append(self, figures: dict[str, float]) -> None:
        self._updates.append(figures)

    def means(self) -> dict[str, float]:
        names = self._updates[0] if self._updates else ()
        return {name: fmean(each[name] for each in self._updates) for name in names}

    def get_state(self) -> list[dict[str, float]]:
        return list(self._updates)
