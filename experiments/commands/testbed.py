"""Give the pass rates of weights, or of a baseline, over a folder of Animal-AI arenas."""

import argparse
import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxcade.envs.spec import PHYSICS, TIME_RULES, ArenaProtocol
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import check_destination, reporting_mistakes
from jaxcade.experiments.run.config import MAX_SEED
from jaxcade.experiments.run.eval_settings import EvalSettings
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.validation import Settings, redeclared, setting

_CHART = "testbed.png"


@dataclass(frozen=True, kw_only=True)
class TestbedSettings(Settings):
    time_rule: str = setting("2019", "Published results of recent agents use current.", choices=TIME_RULES)
    physics: str | None = setting(None, "Default: what the weights were trained in, or else current.", choices=PHYSICS)
    seed: int = setting(0, "The same seed gives the same spawns and the same play.", low=0, high=MAX_SEED)
    epsilon: float = redeclared(EvalSettings, "epsilon", EvalSettings.epsilon)
    greedy: bool | None = redeclared(EvalSettings, "greedy", None)
    chart: str | None = setting(None, f"A .png file for the chart. Default: {_CHART}, in the run folder if given one.")
    video: str | None = setting(None, "Film the first arena of each category, to a .gif or an .mp4 file.")
    trajectories: str | None = redeclared(EvalSettings, "trajectories", None)
    json: bool = setting(False, "Print one JSON object, with every arena's score.")
    network: str | None = redeclared(EvalSettings, "network", None)
    torso: str | None = redeclared(EvalSettings, "torso", None)
    head: str | None = redeclared(EvalSettings, "head", None)


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument(
        "agent", metavar="RUN_OR_WEIGHTS_OR_BASELINE", help="The baselines are random, heuristic and braitenberg."
    )
    parser.add_argument("folder", metavar="FOLDER", help="A folder of arena files, or one file.")
    add_flags(parser, TestbedSettings, defaults=True)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings, agent = TestbedSettings(**typed(options, TestbedSettings)), options["agent"]
        chart = _chart_path(settings.chart, Path(agent).expanduser())

        from rich.console import Console
        from rich.progress import track

        from jaxcade.experiments.testbed import results, run_testbed
        from jaxcade.experiments.testbed.trajectories import MOST_DRAWN, Trajectories
        from jaxcade.experiments.viewing.video import Video

        video = Video(Path(settings.video).expanduser()) if settings.video else None
        player, protocol, normalization = _candidate(agent, settings)
        protocol = replace(protocol, time_rule=settings.time_rule, physics=settings.physics or protocol.physics)
        plans = run_testbed.named_plans(options["folder"])
        films: dict[str, list[Any]] = {name: [] for name in run_testbed.first_of_each_category(plans) if video}
        drawn = run_testbed.first_of_each_category(plans) if len(plans) > MOST_DRAWN else plans
        paths = Trajectories(settings.trajectories, drawn) if settings.trajectories is not None else None
        played = run_testbed.play_all(plans, player, protocol, settings.seed, normalization, films, paths)
        shown = track(played, "Playing", len(plans), console=Console(stderr=True), disable=not sys.stderr.isatty())
        summary = results.summary(sorted(shown, key=lambda result: result.name))

        rules = f"jaxcade's arena, not Unity: {protocol}"
        if settings.json:
            print(json.dumps(summary | {"agent": agent, "protocol": rules, "seed": settings.seed}))
        else:
            for name, percent, count in results.rows(summary):
                print(f"{name:22}{percent:6.1f}%{count:>10}")
            print(f"Protocol: {rules}")
        results.draw_chart(chart, summary, f"{agent}\n{rules}")
        print(f"The chart is {chart}", file=sys.stderr)
        if paths:
            paths.write()
        if video:
            for pictures in films.values():
                for picture in pictures:
                    video.add(picture)
            video.write()
    return 0


def _chart_path(given: str | None, agent: Path) -> Path:
    path = Path(given).expanduser() if given else agent / _CHART if agent.is_dir() else Path(_CHART)
    if path.suffix.lower() != ".png":
        raise ValueError(f"--chart {path} is not a .png file's name")
    check_destination("--chart", path)
    return path


def _candidate(agent: str, settings: TestbedSettings) -> tuple[Any, ArenaProtocol, dict[str, Any] | None]:
    """Returns the player, the protocol that gives its senses, and the statistics that scale its observations."""
    from jaxcade.experiments.run.scorer import tester_of
    from jaxcade.experiments.testbed.baselines import BASELINES
    from jaxcade.learners.fitting import arena_protocol_of, normalization_of
    from jaxcade.networks.files.loading import open_weights

    if baseline := BASELINES.get(agent.lower()):
        return baseline(settings.seed), baseline.protocol, None
    if not (weights := find_weights(agent)).exists():
        raise FileNotFoundError(f"{agent} is no run folder, weights file or baseline ({', '.join(BASELINES)})")
    cnn = open_weights(weights, settings.network, head=settings.head, torso=settings.torso)
    if not (protocol := arena_protocol_of(cnn)):
        raise ValueError(f"{weights} was not trained on arena:PATH or animalai:PATH, so it cannot play arenas")
    return tester_of(cnn, 1, settings.epsilon, settings.seed, settings.greedy), protocol, normalization_of(cnn)
