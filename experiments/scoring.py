"""`jaxcade.evaluate` and `jaxcade.evaluate_kept`: what the command `eval` does, from Python."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade.envs.ids import canonical, is_multi
from jaxcade.envs.options import Options
from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.commands.recording import recording
from jaxcade.experiments.run import user_envs
from jaxcade.experiments.run.config import MAX_EVAL_ENVS, setting_name
from jaxcade.experiments.run.eval_settings import EvalSettings
from jaxcade.experiments.run.folder import CURVE, KEPT, find_kept, find_run
from jaxcade.experiments.run.scorer import Scorer, trained_on
from jaxcade.experiments.viewing.panel import Panel
from jaxcade.experiments.viewing.transcripts import Transcripts
from jaxcade.experiments.viewing.video import Video
from jaxcade.handlers import Evaluation
from jaxcade.learners.policy_tester import plays_greedily
from jaxcade.networks.files.atomic import write_atomically
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.parts import name_of


class Scored(NamedTuple):
    evaluation: Evaluation
    weights: Path
    is_sampled: bool
    is_match: bool


def evaluate(source: str | os.PathLike, **settings: Any) -> Evaluation:
    """Scores saved weights over whole games.

    Args:
        source: A run, for its best weights, or else a weights file or `pretrained:NAME`.
        settings: The flags of `jaxcade eval`, such as `episodes=30` and `video="play.gif"`. `env` may be a function
            that builds the environment. A `Run` brings its own.
    """
    with scored(find_weights(source), *_settings_for(source, settings)) as outcome:
        return outcome.evaluation


def evaluate_kept(run: str | os.PathLike, **settings: Any) -> dict[int, Evaluation]:
    """Scores all the weights that `keep_every` kept, and draws `kept/curve.png`. Returns the scores by step."""
    return {step: outcome.evaluation for step, outcome in each_kept(run, *_settings_for(run, settings))}


def _settings_for(source: object, given: dict[str, Any]) -> tuple[EvalSettings, object]:
    """Returns the settings for some keywords, and any environment that is an object."""
    own = getattr(source, "own_parts", {})
    given = own | {setting_name(name): value for name, value in given.items() if value is not None}
    given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    env = None if isinstance(given.get("env", ""), str) else user_envs.identify(given.pop("env"))[1]
    parts = {name: given.pop(name) for name in ("network", "head", "torso") if name in given}  # these may be objects
    return EvalSettings().replace(**given | typed(given, EvalSettings)).unchecked(**parts), env


def each_kept(run: str | os.PathLike, settings: EvalSettings, env: object = None) -> Iterator[tuple[int, Scored]]:
    """Yields each kept step with its result, all from the same games, and then draws their curve."""
    from jaxcade.experiments.run.curve import kept_figure

    if not (kept := find_kept(folder := find_run(run))):
        raise FileNotFoundError(f"{folder} has kept no weights along the way; train with --keep-every STEPS")
    if given := [name for name in ("video", "record", "trajectories") if getattr(settings, name)]:
        raise ValueError(f"--{given[0]} is for one file of weights; name one of those in {folder / KEPT}")
    evaluations = {}
    for step, weights in kept.items():
        with scored(weights, settings, env) as outcome:
            evaluations[step] = outcome.evaluation
        yield step, outcome
    write_atomically(folder / KEPT / CURVE, kept_figure(outcome.evaluation.protocol or folder.name, evaluations).png())


@contextmanager
def scored(weights: Path, settings: EvalSettings, env: Any = None) -> Iterator[Scored]:
    """Plays the games, and yields their result. Any video is written afterwards, so the score need not wait for it."""
    video = Video(Path(os.path.expanduser(settings.video))) if settings.video else None
    cnn = open_weights(weights, settings.network, settings.flip_kernels, settings.head, settings.torso, settings.model)
    if settings.network and name_of(cnn.settings.network).lower() != name_of(settings.network).lower():
        raise ValueError(f"{weights} has the built-in {cnn.settings.network} network; leave out --network")
    env = env or settings.env or trained_on(weights, cnn)
    episodes = settings.episodes or (1_000 if is_multi(canonical(env)) else 10)
    num_envs = 1 if settings.in_order else min(settings.num_envs or MAX_EVAL_ENVS, episodes)
    num_envs = getattr(env, "num_envs", 1) if user_envs.is_single(env) else num_envs
    paths, env = (None, env) if settings.trajectories is None else _traced(settings.trajectories, str(env), cnn)
    own: dict[str, Any] = {"player": settings.player, "options": Options.of(settings.env_args, settings.wrappers)}
    own |= {"in_order": settings.in_order, "opponent": settings.opponent}
    scorer = Scorer(cnn, env, num_envs, settings.seed, settings.sticky, bool(video), **own)
    draw = Panel(scorer.spec).beside if settings.show_values else lambda picture, _: picture
    film = (lambda picture, choice: video.add(draw(picture, choice))) if video else None
    with scorer.env, recording(settings.record, scorer.spec) as record:
        record = paths.recorder(scorer.env, also=record) if paths else record
        record = Transcripts(scorer.spec, also=record) if settings.transcripts else record
        rules: dict[str, Any] = {"greedy": settings.greedy, "record": record}
        result = scorer.score(cnn, episodes, settings.epsilon, film, **rules)
    try:
        yield Scored(result, weights, not plays_greedily(cnn, settings.greedy), bool(scorer.spec.seats))
    finally:
        if video:
            video.write()
        if paths:
            paths.write()


def _traced(file: str, env_id: str, cnn: Any) -> tuple[Any, Any]:
    """Returns the `Trajectories` that collect the steps, and the traced arena that reports them."""
    from jaxcade.envs.arena.sources import arena_in
    from jaxcade.experiments.testbed.trajectories import Trajectories
    from jaxcade.learners.fitting import arena_protocol_of

    kind, _, path = env_id.partition(":")
    if kind.lower() != "arena":
        raise ValueError(f"--trajectories is for arena:PATH, and not for {env_id}")
    return Trajectories(file), arena_in(path, arena_protocol_of(cnn)).replace(is_traced=True, id=f"arena:{path}")
