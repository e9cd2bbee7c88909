"""What Python programs hold of a run: its folder, and the run itself."""

import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxcade.envs.names import import_extra
from jaxcade.experiments.run import user_envs
from jaxcade.experiments.run.config import read_config, scores_by_evaluation
from jaxcade.experiments.run.folder import CONFIG, EPISODES, METRICS, find_run
from jaxcade.experiments.run.log_rows import COLUMNS, read_games, read_metrics
from jaxcade.experiments.run.training import Reason, Training
from jaxcade.networks.parts import users_network_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RunFolder(os.PathLike[str]):
    """A `RunFolder` reads the logs of a run, which may still be going on. It stands for its path wherever one may."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = find_run(path)

    @property
    def episodes(self) -> Any:
        """Returns a pandas table of the games, with their `step`, `seconds`, `score` and `length`."""
        games = read_games(self.path / EPISODES)
        return _table(games, columns=None if games else COLUMNS).astype({"step": int, "length": int})

    @property
    def metrics(self) -> Any:
        """Returns a pandas table with a row for each line of `metrics.jsonl`."""
        return _table(read_metrics(self.path / METRICS))

    def plot(self) -> "Figure":
        """Returns the learning curve as a Matplotlib figure, which a notebook shows."""
        from jaxcade.experiments.run.curve import curve_figure

        config = read_config(self.path / CONFIG)
        return curve_figure(self.path, f"{config['algorithm']} on {config['env']}", not scores_by_evaluation(config))

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class Run(RunFolder):
    """A `Run` is a training run, both while it trains and afterwards. It is also the `RunFolder` that it writes."""

    def __init__(self, training: Training) -> None:
        self._training, self.path = training, training.path

    @property
    def seed(self) -> int:
        return self._training.run.seed

    @property
    def learner(self) -> Any:
        """Returns the learner, which has the latest weights. `jaxcade.load(run)` gives the best ones."""
        return self._training.learner

    @property
    def step(self) -> int:
        return self._training.loop.step

    @property
    def reason(self) -> Reason | None:
        """Returns the reason why the run stopped, or None while it trains."""
        return self._training.reason

    @property
    def score(self) -> float | None:
        """Returns the best weights' mean score in their evaluation, or None if no weights have been evaluated."""
        best = self._training.evaluator.best
        return best.mean if best else None

    def stop(self) -> None:
        """Ends the run at this step, with the usual evaluation and save. It is meant to be called from a callback."""
        self._training.reason = self._training.reason or "callback"

    @property
    def present_metrics(self) -> dict[str, Any]:
        """Returns the metrics of this very step, as a line of `metrics.jsonl` has them."""
        return self._training.present_metrics()

    def log(self, metrics: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Logs numbers of a callback's own. The next line of metrics has the mean of each, as `own/NAME`."""
        for name, value in {**(metrics or {}), **more}.items():
            if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
                raise ValueError(f"the metric {name} must be one number, not {value!r}")
            if math.isfinite(number := np.asarray(value).item()):
                self._training.own_metrics.setdefault(str(name), []).append(number)

    def plot(self) -> "Figure":
        return self._training.figure()

    @property
    def own_parts(self) -> dict[str, Any]:
        """Returns the run's environment, wrappers and network parts, where a weights file could not bring those."""
        run, parts = self._training.run, users_network_parts(self.learner.settings)
        parts |= {"wrappers": run.wrappers} if run.options.untrusted else {}
        return parts | ({} if user_envs.is_single(run.given("env")) else {"env": run.given("env")})

    def __repr__(self) -> str:
        return f"Run({os.fspath(self)!r}, step={self.step}, reason={self.reason!r}, score={self.score})"


def _table(rows: list[dict[str, Any]], **options: Any) -> Any:
    return import_extra("pandas", "notebook").DataFrame(rows, **options)
