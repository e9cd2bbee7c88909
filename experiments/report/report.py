"""From run folders to a report's files."""

from collections.abc import Sequence
from pathlib import Path

from jaxcade.experiments.report.blocks import Block, Note
from jaxcade.experiments.report.charts import Charts
from jaxcade.experiments.report.methods import grouped, relabelled
from jaxcade.experiments.report.overview import about_all_games
from jaxcade.experiments.report.page import page
from jaxcade.experiments.report.results import read_results
from jaxcade.experiments.report.sections import about_an_environment, clip_of_the_best
from jaxcade.networks.files.atomic import write_atomically

_SCORES = (
    "A training score is the mean of a run's last 20 games, which were played while it explored and learned. An "
    "evaluation score comes from frozen weights, in games of their own. Tables have the last of each, never the best."
)
_INTERVALS = (
    "A thin curve is one seed, and a thick one is their mean for as long as all of them ran. "
    "Bands and brackets are 95% bootstrap intervals over seeds, which are too narrow with fewer than about five."
)


def write_report(
    runs: Sequence[Path],
    out: Path,
    clips: bool,
    trusted_envs: frozenset[str] = frozenset(),
    labels: Sequence[str] = (),
    **look: bool,
) -> list[Block]:
    """Writes the report on the runs to `out`, and returns the blocks that its page shows. `look` is for `Charts`."""
    results = read_results(runs)
    by_env = relabelled(grouped(results), labels)
    charts = Charts(sorted({method.label for methods in by_env.values() for method in methods}), **look)
    blocks = [Note(_SCORES), Note(_INTERVALS), *about_all_games(by_env, charts, results[0].final_kind.lower())]
    for env, methods in by_env.items():
        blocks += about_an_environment(env, methods, charts)
        blocks += [clip_of_the_best(methods, trusted_envs)] if clips else []
    write_atomically(out, page(f"jaxcade: {len(results)} run{'s' * (len(results) > 1)}", blocks))
    return blocks
