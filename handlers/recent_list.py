"""A list for statistics that would otherwise grow for as long as a run."""

from typing import Any


class RecentList(list):
    """On outgrowing `limit`, which may be changed, it drops its oldest tenth."""

    limit = 1_000_000

    def append(self, item: Any) -> None:
        super().append(item)
        if len(self) > self.limit:
            del self[: len(self) - self.limit + self.limit // 10]
