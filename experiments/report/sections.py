"""What a report says about each environment."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxcade.experiments.commands.mistakes import describe
from jaxcade.experiments.report.blocks import Block, Chart, Clip, Heading, Note, Table
from jaxcade.experiments.report.charts import Charts, draw_payoffs
from jaxcade.experiments.report.clips import film_clip
from jaxcade.experiments.report.methods import Method, differing, spelled
from jaxcade.experiments.report.results import EVALUATION, TRAINING, Result
from jaxcade.experiments.report.statistics import Estimate, mean_of
from jaxcade.experiments.run.curve import MINUTES, STEPS
from jaxcade.experiments.run.payoffs import read_payoffs

_MOST_OPEN_ROWS, _MOST_OWN_CURVES = 12, 24
_NO_GAME = "no game has ended"


def about_an_environment(env: str, methods: list[Method], charts: Charts) -> Iterator[Block]:
    yield Heading(env)
    yield from _curves(env, methods, charts)
    yield from _own_curves(env, methods, charts)
    yield _scores(methods)
    yield from _infos(methods)
    yield from _payoffs(methods)
    yield from _settings(methods)
    yield _runs(methods)


def clip_of_the_best(methods: list[Method], trusted_envs: frozenset[str]) -> Block:
    results = [result for method in methods for result in method.results]
    best = max(results, key=lambda result: -np.inf if result.final is None else result.final)
    try:
        gif = film_clip(best.path, trusted_envs)
    except (ImportError, OSError, ValueError) as error:
        return Note(f"There is no clip, because `jaxcade eval {best.path} --video FILE` would say: {describe(error)}")
    return Clip(gif, f"The best weights of the run with the highest {best.final_kind.lower()}: {best.path}")


def _curves(env: str, methods: list[Method], charts: Charts) -> Iterator[Chart]:
    """Yields the charts of training and evaluation scores. A lone evaluation at the very end makes no curve."""
    training = {label: [each.training_curve for each in results] for label, results in methods}
    evaluations = {label: [each.scores.evaluations for each in results] for label, results in methods}
    kinds = (TRAINING, "training score (last 20 games)", training, 1), (EVALUATION, "evaluation score", evaluations, 2)
    for kind, axis, curves, least_points in kinds:
        if any(len(curve) >= least_points for seeds in curves.values() for curve in seeds):
            shown = {label: kept for label, seeds in curves.items() if (kept := [each for each in seeds if len(each)])}
            for clock in STEPS, MINUTES:
                yield Chart(f"{kind} by {clock.name}", charts.curves(env, shown, clock, axis))


def _own_curves(env: str, methods: list[Method], charts: Charts) -> Iterator[Chart]:
    """Yields a chart of each metric that callbacks have logged."""
    names = sorted({name for method in methods for result in method.results for name in result.own_curves})
    for name in names[:_MOST_OWN_CURVES]:
        curves = {label: [each.own_curves[name] for each in runs if name in each.own_curves] for label, runs in methods}
        yield Chart(name, charts.curves(env, {label: each for label, each in curves.items() if each}, STEPS, name))


def _scores(methods: list[Method]) -> Table:
    measures: dict[str, Callable[[Result], float | None]] = {
        TRAINING: lambda result: result.training_score,
        EVALUATION: lambda result: result.evaluation_score,
        f"Human-normalised {methods[0].results[0].final_kind.lower()}": lambda result: result.normalised,
    }
    columns = {name: [_mean([*map(measure, each.results)]) for each in methods] for name, measure in measures.items()}
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    cells = zip(*columns.values(), strict=True) if columns else [(_NO_GAME,)] * len(methods)
    rows = [(label, len(results), *row) for (label, results), row in zip(methods, cells, strict=True)]
    return Table("Final scores", ("Method", "Seeds", *(columns or [TRAINING])), rows)


def _mean(scores: Sequence[float | None]) -> Estimate | None:
    """Returns the mean over the seeds, or None if any lacks a score, since those may be the worst."""
    return None if None in scores else mean_of(np.array(scores))


def _infos(methods: list[Method]) -> Iterator[Table]:
    if names := sorted({name for method in methods for result in method.results for name in result.final_info}):
        rows = [
            (name, *(_mean([result.final_info.get(name) for result in method.results]) for method in methods))
            for name in names
        ]
        games = "evaluation" if methods[0].results[0].by_evaluation else "training"
        yield Table(f"The last info of {games} games", ("Name", *(method.label for method in methods)), rows)


def _payoffs(methods: list[Method]) -> Iterator[Block]:
    """Yields a chart and a table of the pool's payoffs, for the first seed of each method that has a pool."""
    pools = {label: table for label, results in methods if (table := read_payoffs(results[0].path)) is not None}
    for label, table in pools.items():
        yield Chart(f"Payoffs of {label}", draw_payoffs(f"The pool of {label}", table[:, 0], table[:, 2:]))
    for label, table in pools.items():
        headings = "Joined at step", "Share", *(f"Against {step:,.0f}" for step in table[:, 0])
        rows = [(int(step), *(None if np.isnan(each) else each for each in row)) for step, *row in table.tolist()]
        yield Table(f"Payoffs of {label}", headings, rows, is_open=False)


def _settings(methods: list[Method]) -> Iterator[Table]:
    firsts = [method.results[0] for method in methods]
    if names := differing(firsts):
        rows = [(name, *(spelled(each.settings.get(name)) for each in firsts)) for name in names]
        headings = "Setting", *(method.label for method in methods)
        yield Table("Settings that differ", headings, rows, is_open=len(rows) <= _MOST_OPEN_ROWS)
    if common := [(name, spelled(value)) for name, value in firsts[0].settings.items() if name not in names]:
        yield Table("Settings in common", ("Setting", "Value"), common, is_open=False)


def _runs(methods: list[Method]) -> Table:
    rows = [
        (str(each.path), label, str(each.seed), int(steps), seconds / 60, each.training_score, each.evaluation_score)
        for label, results in methods
        for each in results
        for steps, seconds in [each.scores.reached]
    ]
    return Table("Runs", ("Run", "Method", "Seed", "Steps", "Minutes", TRAINING, EVALUATION), rows, is_open=False)
