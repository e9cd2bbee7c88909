"""What a search tries: the learner's own ranges, as a user's file changes them."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import scipy.special

from jaxcade.envs.ids import is_jax
from jaxcade.envs.toml import read_toml
from jaxcade.experiments import algorithms
from jaxcade.experiments.run.config import LIMITS, RunSettings, by_name, split_settings
from jaxcade.learners.settings.ranges import Range

_SCALES = "linear", "log", "logit"
_FORM = 'a list of values, one value, or a range such as {low = 1e-4, high = 1e-2, scale = "log"}'
_NOT_SEARCHED = *LIMITS, "algorithm", "env", "seed", "seeds", "out", "address", "eval_env", "eval_every"
_DIGITS = 4


class Space:
    """A space holds a range or a list of choices for each searched setting, and the `fixed` values of others."""

    def __init__(self, fixed: Mapping[str, Any], file: Path | None) -> None:
        kind = algorithms.settings_class(fixed["algorithm"])
        self._declared, self.fixed = RunSettings.declared() | kind.declared(), dict(fixed)
        compiles = is_jax(fixed["env"]) and fixed.get("loop") != "host"
        usual = kind.search_ranges() if hasattr(kind, "search_ranges") else {}
        self.axes: dict[str, Range | list[Any]] = {
            name: each for name, each in usual.items() if name not in fixed and not (compiles and each.is_compiled_in)
        }
        for name, entry in by_name(read_toml(file).items(), file).items() if file else ():
            try:
                self._change(name, entry)
            except ValueError as error:
                raise ValueError(f"{file}: {error}") from error
        if not self.axes:
            raise ValueError("no setting is left to search; name some in a file, as --ranges FILE")

    def _change(self, name: str, entry: Any) -> None:
        if name in _NOT_SEARCHED or name in self.fixed:
            raise ValueError(f"{name} cannot be searched{', as it is given a value too' * (name in self.fixed)}")
        if name not in self._declared:
            close = difflib.get_close_matches(name, self._declared, 1, 0.8)
            advice = f"Did you mean {close[0]}?" if close else f"Each line names one, such as {', '.join(self.axes)}."
            raise ValueError(f"there is no setting {name!r}. {advice}")
        axis = _range(name, entry) if isinstance(entry, dict) else entry if isinstance(entry, list) else [entry]
        if not axis or any(isinstance(each, dict | list) for each in axis):
            raise ValueError(f"{name} must be {_FORM}")
        values = [self._checked(name, each) for each in (axis[:2] if isinstance(axis, Range) else axis)]
        if isinstance(axis, Range) and self._declared[name][0] is int and axis.scale == "logit":
            raise ValueError(f"{name} is a whole number, so its scale is linear or log")
        self.axes[name] = axis if isinstance(axis, Range) else values
        if len(values) == 1:
            self.fixed[name] = self.axes.pop(name)[0]

    def _checked(self, name: str, value: Any) -> Any:
        run, changes = split_settings(self.fixed | {name: value}, None)
        return (run.values() | changes)[name]

    def draw(self, trial: Any) -> dict[str, Any]:
        """Returns an Optuna trial's settings. A trial that has been asked before gives the same again."""
        return {name: self._drawn(trial, name, axis) for name, axis in self.axes.items()}

    def _drawn(self, trial: Any, name: str, axis: Range | list[Any]) -> Any:
        if not isinstance(axis, Range):
            return trial.suggest_categorical(name, axis)
        if self._declared[name][0] is int:
            return trial.suggest_int(name, int(axis.low), int(axis.high), log=axis.scale == "log")
        if axis.scale == "logit":
            value = scipy.special.expit(trial.suggest_float(name, *scipy.special.logit(axis[:2]).tolist()))
        else:
            value = trial.suggest_float(name, axis.low, axis.high, log=axis.scale == "log")
        return float(min(max(float(f"{value:.{_DIGITS}g}"), axis.low), axis.high))


def _range(name: str, entry: dict[str, Any]) -> Range:
    given = {key.lower(): value for key, value in entry.items()}
    scale = str(given.pop("scale", "log" if given.pop("log", False) is True else "linear")).lower()
    if given.keys() != {"low", "high"} or not all(type(each) in (int, float) for each in given.values()):
        raise ValueError(f"{name} must be {_FORM}")
    low, high = given["low"], given["high"]
    if scale not in _SCALES:
        raise ValueError(f"the scale of {name} must be {' or '.join(_SCALES)}, not {scale!r}")
    if not low < high:
        raise ValueError(f"the low of {name} must be below its high")
    if (scale != "linear" and low <= 0) or (scale == "logit" and high >= 1):
        raise ValueError(f"on a {scale} scale, {name} must stay above 0{' and below 1' * (scale == 'logit')}")
    return Range(low, high, scale)
