"""Score saved weights over whole games."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.experiments.run.eval_settings import EvalSettings
from jaxcade.experiments.run.folder import CURVE, KEPT
from jaxcade.networks.files.locating import find_weights

if TYPE_CHECKING:
    from jaxcade.experiments.scoring import Scored


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("weights", metavar="RUN_OR_WEIGHTS", help="A weights file, or a run folder for its best.")
    parser.add_argument("--kept", action="store_true", help="Score all the weights that --keep-every kept, as a curve.")
    parser.add_argument(
        "--json", action=argparse.BooleanOptionalAction, help="Print a JSON object for each file of weights."
    )
    add_flags(parser, EvalSettings, defaults=True)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings = EvalSettings(**typed(options, EvalSettings))
        weights = find_weights(options["weights"])
        if settings.transcripts and options["json"]:
            raise ValueError("--transcripts and --json both print to standard output; give only one")

        from jaxcade.experiments.scoring import each_kept, scored

        if not options["kept"]:
            with scored(weights, settings) as outcome:
                if options["json"]:
                    print(_as_json(outcome, settings))
                else:
                    _report(outcome, settings)
            return 0
        for step, outcome in each_kept(options["weights"], settings):
            print(_as_json(outcome, settings, step=step) if options["json"] else f"step {step:,}  {outcome.evaluation}")
        if not options["json"]:
            print(f"Protocol: {_protocol(outcome, settings)}\nCurve:    {Path(options['weights'], KEPT, CURVE)}")
    return 0


def _as_json(outcome: "Scored", settings: EvalSettings, **more: int) -> str:
    result = outcome.evaluation
    summary = {
        "mean": result.mean,
        "interval": result.interval,
        "epsilon": settings.epsilon,
        "sampled": outcome.is_sampled,
    }
    return json.dumps({**more, **summary, **asdict(result), "info": result.info_means, "weights": str(outcome.weights)})


def _protocol(outcome: "Scored", settings: EvalSettings) -> str:
    return f"{outcome.evaluation.protocol}, epsilon {settings.epsilon:g}{', sampled policy' * outcome.is_sampled}"


def _report(outcome: "Scored", settings: EvalSettings) -> None:
    from jaxcade.handlers.scores import spell_points

    result = outcome.evaluation
    print(f"Mean score {result}")
    games, means = zip(result.scores, result.capped, strict=True), result.info_means
    if not outcome.is_match:
        print("Scores:  ", *(f"{spell_points(score)}{'*' * capped}" for score, capped in games))
        if any(result.capped):
            print("          * ended by the time limit")
    elif "win" in means:
        counts = (round(means.pop(name) * len(result.scores)) for name in ("win", "draw", "loss"))
        print("Results:  {:,} won, {:,} drawn, {:,} lost".format(*counts))
    else:
        print("Scores:   each is the mean return of a game's agents")
    if means:
        print("Info:    ", ", ".join(f"{name} {mean:.4g}" for name, mean in means.items()))
    print(f"Protocol: {_protocol(outcome, settings)}")
    print(f"Weights:  {outcome.weights}")
