"""What a report says about several games at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

from jaxcade.experiments.report.blocks import Block, Chart, Heading, Note, Table
from jaxcade.experiments.report.charts import Charts
from jaxcade.experiments.report.methods import Method
from jaxcade.experiments.report.results import Result
from jaxcade.experiments.report.statistics import interquartile_mean, probability_of_improvement

_MOST_COMPARED = 20
_NORMALISED = (
    "A human-normalised score is 0 for random play and 1 for DeepMind's human tester, who had no sticky actions. The "
    "interquartile mean is that of the middle half of a method's runs. Compare only methods that played the same games."
)
_IMPROVEMENT = (
    "The probability of improvement is the chance that a run of one method beats a run of the other, in a game that "
    "both played. It is 0.5 for equal methods, and does not say by how much one wins."
)

Scores = dict[str, dict[str, list[float]]]
"""`Scores` holds the score of each seed, by method and by game."""


def about_all_games(by_env: dict[str, list[Method]], charts: Charts, kind: str) -> Iterator[Block]:
    """Yields the report's section that compares methods across games. `kind` names the final scores."""
    normalised = _scores(by_env, lambda result: result.normalised)
    blocks = [*_normalised(normalised, charts, kind)] if normalised else []
    if len(by_env) > 1:
        blocks += _improvements(_scores(by_env, lambda result: result.final), kind)
    yield from [Heading("All games"), *blocks] if blocks else ()


def _scores(by_env: dict[str, list[Method]], measure: Callable[[Result], float | None]) -> Scores:
    methods: Scores = defaultdict(dict)
    for env, each in by_env.items():
        for label, results in each:
            if scores := [score for score in map(measure, results) if score is not None]:
                methods[label][env] = scores
    return dict(sorted(methods.items()))


def _normalised(methods: Scores, charts: Charts, kind: str) -> Iterator[Block]:
    scores = {label: [*games.values()] for label, games in methods.items()}
    means = {label: interquartile_mean(games) for label, games in scores.items()}
    if any(len(games) > 1 for games in scores.values()):
        yield Chart(
            "Interquartile means", charts.estimates(f"Interquartile mean of {kind}s", means, "human-normalised")
        )
        yield Chart("Performance profiles", charts.profiles(f"Performance profiles of {kind}s", scores))
    rows = [(label, means[label], sum(map(len, scores[label])), ", ".join(games)) for label, games in methods.items()]
    yield Table(f"Human-normalised {kind}s", ("Method", "Interquartile mean", "Runs", "Games"), rows)
    yield Note(_NORMALISED)


def _improvements(methods: Scores, kind: str) -> Iterator[Block]:
    if len(methods) > _MOST_COMPARED:
        yield Note(f"Probabilities of improvement are given for up to {_MOST_COMPARED} methods.")
        return
    rows, lacks_seeds = [], False
    for (label, ours), (rival, theirs) in combinations(methods.items(), 2):
        shared = [game for game in ours if game in theirs]
        games = [game for game in shared if min(len(ours[game]), len(theirs[game])) > 1]
        lacks_seeds |= games != shared
        if games:
            chance = probability_of_improvement([ours[each] for each in games], [theirs[each] for each in games])
            rows.append((label, rival, chance, len(games)))
    if rows:
        yield Table(f"Probability of improvement in {kind}", ("Method", "Over", "Probability", "Games"), rows)
        yield Note(_IMPROVEMENT)
    if lacks_seeds:
        yield Note("A probability of improvement counts only the games in which both methods have two seeds or more.")
