"""Score saved weights over whole games."""

import argparse
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jaxcade.envs.ids import canonical, is_multi
from jaxcade.envs.options import Options
from jaxcade.envs.registry import MAX_ENVS
from jaxcade.experiments.commands.flags import add_flags, typed
from jaxcade.experiments.commands.mistakes import reporting_mistakes
from jaxcade.experiments.run.config import EVAL_EPSILON, MAX_EVAL_ENVS, MAX_SEED
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.validation import Settings, setting


@dataclass(frozen=True, kw_only=True)
class EvalSettings(Settings):
    env: str | None = setting(None, "Where to play. Default: where the weights were trained.")
    env_args: tuple[str, ...] = setting((), "KEY=VALUE for the environment, beside those that the weights record.")
    wrappers: tuple[str, ...] = setting((), "MODULE:CLASS of a wrapper, in place of those that the weights record.")
    episodes: int | None = setting(None, "Games to play: 10, or 1,000 with several agents.", low=1)
    opponent: str | None = setting(
        None, "random, or weights, for the other seats of a game of several agents. Default: random, unless in a team."
    )
    num_envs: int | None = setting(None, "Games to play at once. Default: up to 16.", low=1, high=MAX_ENVS)
    seed: int = setting(0, "The same seed gives the same games.", low=0, high=MAX_SEED)
    sticky: float | None = setting(None, "Atari's sticky actions. Default: as in training.", low=0, high=0.99)
    player: str | None = setting(None, "The Unity player's executable, for animalai:PATH.")
    epsilon: float = setting(EVAL_EPSILON, "The chance of a random action.", low=0, high=1)
    greedy: bool | None = setting(
        None, "Take a policy's likeliest action. Default: sample a discrete one, except for bc, iql and sac."
    )
    video: str | None = setting(None, "Film the first game, to a .gif or an .mp4 file.")
    show_values: bool = setting(False, "Show each action's value or probability beside the game, in the video.")
    record: str | None = setting(None, "Add the games to the dataset in this folder, for bc and iql.")
    trajectories: str | None = setting(
        None, "Write each step in arena:PATH to this .csv file, and draw the paths beside it."
    )
    in_order: bool = setting(False, "Play Animal-AI's arenas one after another, one game at a time.")
    json: bool = setting(False, "Print one JSON object.")
    network: str | None = setting(None, "MODULE:CLASS of your own Flax module, if the weights need one.")
    head: str | None = setting(None, "MODULE:NAME of your own head, if the weights need one.")
    torso: str | None = setting(None, "MODULE:CLASS of your own torso, if the weights need one.")
    flip_kernels: bool = setting(False, "These legacy weights were trained without cuDNN.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.show_values and not self.video:
            raise ValueError("show_values has no effect without --video")
        if self.record == "":
            raise ValueError("--record is empty; give it a folder")


def add_arguments(parser: argparse.ArgumentParser, arguments: list[str]) -> None:
    parser.add_argument("weights", metavar="RUN_OR_WEIGHTS", help="A weights file, or a run folder for its best.")
    add_flags(parser, EvalSettings, defaults=True)


def run(options: dict[str, Any]) -> int:
    with reporting_mistakes():
        settings = EvalSettings(**typed(options, EvalSettings))
        weights = find_weights(options["weights"])

        from jaxcade.experiments.commands.recording import recording
        from jaxcade.experiments.run.scorer import Scorer, trained_on
        from jaxcade.experiments.viewing.panel import Panel
        from jaxcade.experiments.viewing.video import Video
        from jaxcade.learners.policy_tester import plays_greedily
        from jaxcade.networks.files.loading import open_weights

        video = Video(Path(os.path.expanduser(settings.video))) if settings.video else None
        cnn = open_weights(weights, settings.network, settings.flip_kernels, settings.head, settings.torso)
        if settings.network and cnn.settings.network.lower() != settings.network.lower():
            raise ValueError(f"{weights} has the built-in {cnn.settings.network} network; leave out --network")
        env_id = settings.env or trained_on(weights, cnn)
        episodes = settings.episodes or (1_000 if is_multi(canonical(env_id)) else 10)
        num_envs = 1 if settings.in_order else min(settings.num_envs or MAX_EVAL_ENVS, episodes)
        paths, env_id = (None, env_id) if settings.trajectories is None else _traced(settings.trajectories, env_id, cnn)
        own: dict[str, Any] = {"player": settings.player, "options": Options.of(settings.env_args, settings.wrappers)}
        own |= {"in_order": settings.in_order, "opponent": settings.opponent}
        scorer = Scorer(cnn, env_id, num_envs, settings.seed, settings.sticky, bool(video), **own)
        draw = Panel(scorer.spec).beside if settings.show_values else lambda picture, _: picture
        film = (lambda picture, choice: video.add(draw(picture, choice))) if video else None
        with scorer.env, recording(settings.record, scorer.spec) as record:
            record = paths.recorder(scorer.env, also=record) if paths else record
            rules: dict[str, Any] = {"greedy": settings.greedy, "record": record}
            result = scorer.score(cnn, episodes, settings.epsilon, film, **rules)
        try:
            _report(
                result,
                weights,
                settings,
                sampled=not plays_greedily(cnn, settings.greedy),
                is_match=bool(scorer.spec.seats),
            )
        finally:  # the score need not wait for the video, and a closed pipe does not lose it
            if video:
                video.write()
            if paths:
                paths.write()
    return 0


def _traced(file: str, env_id: str, cnn: Any) -> tuple[Any, Any]:
    """Returns the `Trajectories` that collect the steps, and the traced arena that reports them."""
    from jaxcade.envs.arena.sources import arena_in
    from jaxcade.experiments.testbed.trajectories import Trajectories
    from jaxcade.learners.fitting import arena_protocol_of

    kind, _, path = env_id.partition(":")
    if kind.lower() != "arena":
        raise ValueError(f"--trajectories is for arena:PATH, and not for {env_id}")
    return Trajectories(file), arena_in(path, arena_protocol_of(cnn)).replace(is_traced=True, id=f"arena:{path}")


def _report(result: Any, weights: Path, settings: EvalSettings, sampled: bool, is_match: bool) -> None:
    from jaxcade.handlers.scores import spell_points

    if settings.json:
        summary = {"mean": result.mean, "interval": result.interval, "epsilon": settings.epsilon, "sampled": sampled}
        print(json.dumps({**summary, **asdict(result), "info": result.info_means, "weights": str(weights)}))
        return
    print(f"Mean score {result}")
    games, means = zip(result.scores, result.capped, strict=True), result.info_means
    if not is_match:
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
    print(f"Protocol: {result.protocol}, epsilon {settings.epsilon:g}{', sampled policy' * sampled}")
    print(f"Weights:  {weights}")
