"""The report's sections."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from jaxcade.experiments.commands.mistakes import describe
from jaxcade.experiments.report.charts import colour, draw_curves
from jaxcade.experiments.report.clips import film_clip
from jaxcade.experiments.report.markup import document, image, table, tag
from jaxcade.experiments.report.references import human_normalised
from jaxcade.experiments.report.results import Group, differing, grouped, read_results, spelled
from jaxcade.experiments.report.statistics import Estimate, interquartile_mean, mean_of
from jaxcade.handlers.scores import spell_score
from jaxcade.networks.files.atomic import write_atomically

_MOST_OPEN_ROWS = 12
_METHOD = (
    "A curve is the mean of the last 20 games: thin for each seed, and thick for their mean while all of them ran. "
    "Bands and brackets are 95% bootstrap intervals over seeds, which are too narrow with fewer than about five."
)
_BY_EVALUATION = "Every final score is the evaluation of a run's last weights."
_BY_GAMES = "Every final score is the mean of a run's last 20 games, as not every run ends in an evaluation."
_NORMALISED = (
    "0 is random play and 1 is DeepMind's human tester, who had no sticky actions. The interquartile mean is that of "
    "the middle half of a method's runs. Compare only methods that played the same games."
)


def write_report(runs: Sequence[Path], out: Path, clips: bool, trusted_envs: frozenset[str] = frozenset()) -> None:
    results = read_results(runs)
    by_env = grouped(results)
    measure = _BY_EVALUATION if all(each.by_evaluation for each in results) else _BY_GAMES
    labels = sorted({group.label for groups in by_env.values() for group in groups})
    colours = {label: colour(index) for index, label in enumerate(labels)}
    body = [tag("p", _METHOD), tag("p", measure), *_across_games(by_env, colours)]
    for env, groups in by_env.items():
        body += [tag("h2", env), image(draw_curves(groups, colours), "svg+xml", "Score against steps and minutes")]
        body += [_scores(env, groups, colours), *_infos(groups, colours), *_settings(groups, colours), _runs(groups)]
        body += _clip(groups, trusted_envs) if clips else ()
    write_atomically(out, document(f"jaxcade: {len(runs)} run{'s' * (len(runs) > 1)}", *body))


def _across_games(by_env: dict[str, list[Group]], colours: dict[str, str]) -> Iterator[Element]:
    methods: dict[str, dict[str, list[float]]] = defaultdict(dict)
    for env, groups in by_env.items():
        for group in groups:
            if scores := _normalised(env, group):
                methods[group.label][env] = scores
    if methods:
        rows = [
            (
                _key(label, colours),
                _shown(interquartile_mean([*games.values()])),
                sum(map(len, games.values())),
                ", ".join(games),
            )
            for label, games in sorted(methods.items())
        ]
        yield tag("h2", "Human-normalised scores")
        yield table(("Method", "Interquartile mean", "Runs", "Games"), rows)
        yield tag("p", _NORMALISED)


def _scores(env: str, groups: list[Group], colours: dict[str, str]) -> Element:
    def mean(scores: list[float]) -> str:
        return _shown(mean_of(np.array(scores))) if scores else "no game has ended"

    columns = 4 if human_normalised(env, 0) is not None else 3
    rows = [
        (_key(each.label, colours), len(_finals(each)), mean(_finals(each)), mean(_normalised(env, each)))[:columns]
        for each in groups
    ]
    return table(("Method", "Seeds", "Final score", "Human-normalised")[:columns], rows)


def _infos(groups: list[Group], colours: dict[str, str]) -> Iterator[Element]:
    def mean(group: Group, name: str) -> str:
        values = [result.final_info[name] for result in group.results if name in result.final_info]
        return _shown(mean_of(np.array(values))) if values else ""

    if names := sorted({name for group in groups for result in group.results for name in result.final_info}):
        headings = "In the last info", *(_key(group.label, colours) for group in groups)
        yield table(headings, [(name, *(mean(group, name) for group in groups)) for name in names])


def _settings(groups: list[Group], colours: dict[str, str]) -> Iterator[Element]:
    firsts = [group.results[0] for group in groups]
    if names := differing(firsts):
        rows = [(name, *(spelled(each.settings.get(name)) for each in firsts)) for name in names]
        headings = "Setting", *(_key(group.label, colours) for group in groups)
        yield _folded("Settings that differ", headings, rows, is_open=len(rows) <= _MOST_OPEN_ROWS)
    common = [(name, spelled(value)) for name, value in firsts[0].settings.items() if name not in names]
    yield _folded("Settings in common", ("Setting", "Value"), common)


def _runs(groups: list[Group]) -> Element:
    rows = []
    for label, results in groups:
        for result in results:
            score, source = (_figure(result.final[0]), result.final[1]) if result.final else ("", "no game has ended")
            steps, seconds = result.scores.reached
            rows.append((result.path, label, result.seed, f"{steps:,.0f}", f"{seconds / 60:,.1f}", score, source))
    headings = "Run", "Method", "Seed", "Steps", "Minutes", "Final score", "From"
    return _folded("Runs", headings, rows)


def _folded(title: str, headings: Sequence[Any], rows: Sequence[Any], is_open: bool = False) -> Element:
    summary = tag("summary", f"{title} ({len(rows)})")
    return tag("details", summary, table(headings, rows), **{"open": ""} if is_open else {})


def _clip(groups: list[Group], trusted_envs: frozenset[str]) -> list[Element]:
    results = [result for group in groups for result in group.results]
    best = max(results, key=lambda result: result.final[0] if result.final else -np.inf)
    try:
        clip = image(film_clip(best.path, trusted_envs), "gif", "A clip of play")
    except (ImportError, OSError, ValueError) as error:
        return [tag("p", f"There is no clip: {describe(error)}")]
    return [tag("figure", clip, tag("figcaption", f"The run with the highest final score: {best.path}"))]


def _finals(group: Group) -> list[float]:
    return [result.final[0] for result in group.results if result.final]


def _normalised(env: str, group: Group) -> list[float]:
    return [score for final in _finals(group) if (score := human_normalised(env, final)) is not None]


def _key(label: str, colours: dict[str, str]) -> Element:
    return tag("span", tag("span", "■ ", style=f"color: {colours[label]}"), label)


def _shown(estimate: Estimate) -> str:
    bounds = "" if estimate.interval is None else " ({} to {})".format(*map(_figure, estimate.interval))
    return f"{_figure(estimate.value)}{bounds}"


def _figure(score: Any) -> str:
    return spell_score(score, 2, ",")
