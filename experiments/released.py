"""`experiments.resume`, as the first release had it. `jaxcade.resume` does more."""

import os
from typing import Any

from jaxcade.experiments import api
from jaxcade.experiments.run.folder import find_run


def resume(
    run: str | os.PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    stop_at_score: float | None = None,
    save_seconds: float | None = None,
    workers: int | None = None,
    address: str | None = None,
) -> Any:
    """`jaxcade resume`: trains on in a run folder until a limit, which counts the whole run. Returns the learner."""
    limits: dict[str, Any] = {"steps": steps, "minutes": minutes, "stop_at_score": stop_at_score}
    return api.resume(find_run(run), **limits, save_seconds=save_seconds, workers=workers, address=address).learner
