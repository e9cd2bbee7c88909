"""A search's report: the winner beside the defaults, which settings mattered, and every trial."""

from collections.abc import Iterator
from pathlib import Path

from jaxcade.experiments.report.blocks import Block, Chart, Heading, Note, Table
from jaxcade.experiments.report.charts import Charts, draw_importances, draw_trials
from jaxcade.experiments.report.methods import Method, spelled
from jaxcade.experiments.report.page import page
from jaxcade.experiments.report.results import read_results
from jaxcade.experiments.report.sections import about_an_environment
from jaxcade.experiments.sweep.job import Job
from jaxcade.experiments.tune.space import Space
from jaxcade.experiments.tune.trials import Trials
from jaxcade.learners.settings.ranges import Range
from jaxcade.networks.files.atomic import write_atomically

_IMPORTANCE = (
    "A setting's importance says how much its values in the best trials differ from those in the others, by Optuna's "
    "PED-ANOVA. It is rough with fewer than about 30 trials. Pruned trials have no final score, and are not drawn."
)
_LUCK = "A trial has one seed, so the best of them was also lucky. Only the scores on fresh seeds are fair."


def write_page(out: Path, verdict: str, trials: Trials, space: Space, finals: dict[str, list[Job]]) -> None:
    methods = [Method(label, read_results(job.folder for job in jobs)) for label, jobs in finals.items()]
    comparison = about_an_environment(space.fixed["env"], methods, Charts(list(finals)))
    blocks = [Note(verdict), *_what_mattered(trials, space), *comparison, *_all_trials(trials, space)]
    write_atomically(out, page(f"jaxcade: a search for {space.fixed['algorithm']}", blocks))


def _what_mattered(trials: Trials, space: Space) -> Iterator[Block]:
    yield Heading("Which settings mattered")
    importances, scored = trials.importances(), [each for each in trials.outcomes() if each.score is not None]
    if not importances:
        yield Note("Fewer than three trials have ended with different scores, so nothing can be said of that.")
        return
    yield Chart("Importance", draw_importances(importances))
    for name in importances:
        values, axis = [each.settings[name] for each in scored], space.axes[name]
        shown, scale = (values, axis.scale) if isinstance(axis, Range) else (list(map(spelled, values)), None)
        yield Chart(name, draw_trials(name, shown, [each.score or 0 for each in scored], scale))
    rows = [(name, share, spelled(scored[0].settings[name])) for name, share in importances.items()]
    yield Table("The importance of each setting", ("Setting", "Importance", "The winner's"), rows)
    yield Note(_IMPORTANCE)


def _all_trials(trials: Trials, space: Space) -> Iterator[Block]:
    rows = [
        (each.number, each.state, each.score, *(spelled(each.settings.get(name)) for name in space.axes))
        for each in trials.outcomes()
    ]
    yield Heading("Trials")
    yield Note(_LUCK)
    yield Table("From the best on", ("Trial", "State", "Final score", *space.axes), rows)
