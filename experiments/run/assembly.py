"""From what a user asked for to the parts of a run. Every mistake is found here, before a file is written."""

import logging
import os
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from jaxcade import envs
from jaxcade.envs.ids import is_arena, is_atari, is_console, is_jax, is_multi
from jaxcade.experiments import algorithms
from jaxcade.experiments.commands import process
from jaxcade.experiments.run import user_envs
from jaxcade.experiments.run.config import MAX_EVAL_ENVS, MAX_SEED, RunSettings
from jaxcade.experiments.run.evaluator import Evaluator
from jaxcade.experiments.run.objects import described
from jaxcade.experiments.run.opponents import with_opponents
from jaxcade.experiments.run.scorer import RANDOM, Scorer, opponent_named
from jaxcade.experiments.run.tracking import check_installed
from jaxcade.handlers import AsyncLoop, CompiledLoop, HostLoop, OfflineLoop, PipelinedLoop
from jaxcade.handlers.legacy.callbacks import tell
from jaxcade.handlers.loops.base import Loop
from jaxcade.handlers.loops.compiled.loop import MAX_CHUNK_STEPS, usual_chunk_steps
from jaxcade.handlers.loops.offline.recording import Recording
from jaxcade.handlers.loops.pipeline import loop as pipeline
from jaxcade.handlers.overrides import UnsuitableLoop, users_own
from jaxcade.learners.fitting import arena_protocol_of, normalization_of, protocol_of
from jaxcade.learners.settings.presets import LearnerSettings, RunSize
from jaxcade.learners.trainable import Trainable
from jaxcade.networks.files.loading import open_weights
from jaxcade.networks.files.locating import find_weights
from jaxcade.networks.files.stored import stored_architecture
from jaxcade.networks.model import Model

_ON_ATARI, _ELSEWHERE = RunSize(16, 1_000_000), RunSize(8, 100_000)
_OFFLINE_EVALUATIONS = 5
"""An offline run of the default length has this many evaluations."""
_SELF_PLAY_PERIODS = {True: 1_000_000, False: 50_000}
"""Self-play has this many steps between evaluations, by whether the game is in JAX."""
_TICKS_PER_CHUNK = 128
"""An evaluation takes about this many steps in Python while the compiled loop trains for a usual chunk."""
_MOST_UPDATES_PER_CHUNK = 1_024
"""A learner that updates at nearly every step would otherwise show nothing, and ignore Ctrl-C, for minutes."""
_UNASKED_MEMORY_SHARE = 0.5
"""A replay may take this share of the device's free memory unasked, so that the run also resumes on a busier day."""
_RULES = (
    "sticky",
    "exact",
    "player",
    "in_order",
    "replayed_only",
    "step_penalty",
    "reward_scale",
    "guidance",
    "layout",
    "text",
    "env_args",
    "wrappers",
)


class Parts(NamedTuple):
    run: RunSettings
    """The run's settings have every default filled in."""
    learner: Trainable
    loop: Loop
    evaluator: Evaluator


def assemble(run: RunSettings, changes: dict[str, Any]) -> Parts:
    learner_class = algorithms.learner_class(run.given("algorithm"))
    check_installed(run.track)
    if user_envs.is_factory_id(run.env):
        run = run.replace(objects={**run.objects, "env": user_envs.resolve(run.given("env"))})
    may_choose_loop, may_choose_steps = run.loop is None, not run.has_limit
    if run.load and (model := stored_architecture(run.load).get("model")):
        changes = {"model": model} | changes  # the size of the run depends on it
    run = with_opponents(_with_defaults(run, learner_class, changes))
    env = _environment(run, _to_fine_tune(Path(run.load), changes, run.flip_kernels) if run.load else None)
    if env.spec.id.lower() == run.env.lower():
        run = run.replace(env=env.spec.id)
    run = _with_opponent_to_evaluate(run, env.spec)
    learner = learner_class.for_env(env, run.preset.lower(), seed=run.seed, load=run.load, **changes)
    if may_choose_steps and run.preset.lower() in ("fast", "large"):
        run = run.replace(steps=max(run.steps or 0, getattr(learner.settings, "scheduled_steps", 0)))
    if run.share_programs:
        tell(learner, "share_programs")
    if run.load and run.flip_kernels:
        learner.cnn.load(run.load, flip_kernels=True)
    try:
        loop = _new_loop(run, env, learner, may_choose_loop)
    except UnsuitableLoop as obstacle:
        if not may_choose_loop or run.loop not in ("compiled", "pipeline"):
            raise
        logging.getLogger(__name__).warning("Taking the host loop, with any replay on the host: %s", obstacle)
        run, loop = run.replace(loop="host", chunk_steps=None), HostLoop(env, learner)
    run = run.replace(workers=loop.workers) if isinstance(loop, AsyncLoop) else run
    loop.scores_its_games &= not run.is_self_play
    run = run.replace(sticky=env.spec.atari.sticky if env.spec.atari else None, normalize=bool(env.spec.normalization))
    run = run.replace(
        masks=bool(env.spec.masks), env_args=env.spec.options.arguments, wrappers=env.spec.options.wrappers
    )
    run = run.replace(**asdict(env.spec.arena)) if env.spec.arena else run
    return Parts(run, learner, loop, _evaluator(run, learner, loop.env))


def _new_loop(run: RunSettings, env: envs.Environment, learner: Any, is_our_choice: bool) -> Loop:
    if run.loop == "async":
        if run.exact:
            logging.getLogger(__name__).warning("workers' games restart on resuming; --exact needs --loop host to help")
        return AsyncLoop(env, learner, run.workers, address=run.address)
    longest_chunk = min(run.eval_every or MAX_CHUNK_STEPS, run.keep_every or MAX_CHUNK_STEPS)
    if run.loop == "compiled":
        period = getattr(getattr(learner, "settings", None), "update_period_steps", MAX_CHUNK_STEPS)
        usual = min(usual_chunk_steps(env), _MOST_UPDATES_PER_CHUNK * period)
        return CompiledLoop(env, learner, run.chunk_steps or min(usual, longest_chunk))
    if run.loop == "pipeline":
        room: dict[str, Any] = {"memory_share": _UNASKED_MEMORY_SHARE} if is_our_choice else {}
        chunk_steps = run.chunk_steps or min(pipeline.usual_chunk_steps(env), longest_chunk)
        return PipelinedLoop(env, learner, chunk_steps, **room)
    return OfflineLoop(env, learner, run.dataset) if run.dataset else HostLoop(env, learner)


def _with_opponent_to_evaluate(run: RunSettings, spec: envs.EnvSpec) -> RunSettings:
    if run.eval_opponent and not is_multi(run.given("env")):
        raise ValueError(f"eval_opponent is for games of several agents, and {run.env} is not one")
    if "opponent" in run.objects and not run.eval_opponent:
        run = run.replace(objects={**run.objects, "eval_opponent": run.given("opponent")})
    has_rivals = spec.seats and not spec.seats.is_cooperative
    run = run.replace(eval_opponent=run.eval_opponent or run.opponent or (RANDOM if has_rivals else None))
    usual = _SELF_PLAY_PERIODS[is_jax(run.given("env"))]
    return run.replace(eval_every=run.eval_every or usual) if run.is_self_play else run


def _evaluator(run: RunSettings, learner: Trainable, env: envs.Environment) -> Evaluator:
    source = run.given("eval_env" if run.eval_env else "env")
    is_unity, is_single = (run.eval_env or run.env).startswith("animalai:"), user_envs.is_single(source)
    if is_single and source is run.given("env") and not run.dataset:
        source = None  # its games are the run's own
    copies = min(run.given("eval_episodes"), MAX_EVAL_ENVS, env.num_envs if is_unity else MAX_EVAL_ENVS)
    is_simulator = _may_be_a_simulator(run) and (bool(run.dataset) or (run.num_envs == 1 and run.loop != "async"))
    copies = getattr(source, "num_envs", 1) if is_single else run.given("num_envs") if is_simulator else copies
    has_idle_games = bool(run.dataset) or run.is_self_play  # nobody scores them, so they may be interrupted
    borrows = is_simulator and not run.in_order and (has_idle_games or not run.eval_every)
    tick_cost = max(copies, env.num_envs * (run.workers or 1))
    if run.loop == "compiled":
        tick_cost = max(tick_cost, usual_chunk_steps(env) // _TICKS_PER_CHUNK)

    def new_scorer() -> Scorer:
        own: dict[str, Any] = {"player": run.player if is_unity else None, "opponent": run.eval_opponent}
        own |= {"opponents_cnn": run.objects.get("eval_opponent"), "borrowed": env if borrows else None}
        seed = run.seed + MAX_SEED + 1  # beyond those of `eval`, which must not replay the games that chose the weights
        return Scorer(learner.cnn, source, copies, seed, exact=run.exact, options=run.options, **own)

    usual = _ON_ATARI if env.spec.atari else _ELSEWHERE
    period = run.eval_every or (usual.steps // _OFFLINE_EVALUATIONS if run.dataset else None)
    waits = borrows and not has_idle_games
    evaluator = Evaluator(run, None if source is None else new_scorer, period, copies, tick_cost, waits)
    for name in "eval_every", "stop_at_score":
        if getattr(run, name) is not None:
            evaluator.require(name)
    if run.eval_env or run.eval_opponent:
        evaluator.scorer()  # now, as it may not fit the network
    return evaluator


def _may_be_a_simulator(run: RunSettings) -> bool:
    """Returns whether evaluations would open a second copy of an environment that may allow only one."""
    return not (run.eval_env or run.opponent or any(kind(run.given("env")) for kind in (is_atari, is_console, is_jax)))


def _environment(run: RunSettings, loaded: Model | None) -> envs.Environment:
    """Builds the run's environment.

    Loaded weights, or else a dataset, decide how observations are made. The game's rules are this run's own.
    """
    known, arena, normalization, spec = None, None, None, None
    if loaded:
        known, arena, normalization = protocol_of(loaded), arena_protocol_of(loaded), normalization_of(loaded)
        spec = envs.EnvSpec.from_json(loaded.environment) if loaded.environment else None
    elif run.dataset:
        spec, known = (recording := Recording(run.dataset)).spec, recording.atari
        arena, normalization = (spec.arena, spec.normalization) if spec else (None, None)
    protocol = envs.AtariProtocol(frame_skip=known.frame_skip, screen=known.screen) if known else None
    protocol = protocol if loaded or spec or is_atari(run.given("env")) else None
    rules = {name: getattr(run, name) for name in _RULES}
    rules["level_replay"] = run.level_ranking or False
    rules["opponent"] = run.opponent and opponent_named(run.given("opponent"), run.seed)
    rules["protocol"] = _arena_protocol(run, arena) or protocol
    rules |= {"masks": run.masks is not False, "factored": run.factored or bool(spec and spec.controls)}
    if spec and spec.id.lower() == run.env.lower():
        options = spec.options.then(run.options)
        rules |= {"env_args": options.arguments, "wrappers": options.wrappers}
    source = run.given("env")
    if is_atari(source) and (run.loop == "pipeline" or run.preset.lower() == "large"):
        rules["groups"] = min(2, run.num_envs or 1)
    if run.env_processes or (process.is_a_command and run.loop in ("host", "pipeline")):
        rules["processes"] = run.env_processes
    env: Any = envs.make(
        source, run.num_envs or 1, seed=run.seed, normalize=run.normalize or bool(normalization), **rules
    )
    if spec:
        asked = env.observer
        env.read_like(spec if loaded else replace(spec, masks=env.spec.masks))
        if run.layout and env.observer is not asked:
            raise ValueError(f"{run.load or run.dataset} knows the observation {env.observer}; leave out --layout")
    if run.masks and not env.spec.masks:
        raise ValueError(f"{run.load or run.env} has no action masks; leave out --masks")
    if run.masks is False and env.spec.masks:
        raise ValueError(f"{run.load} knows only legal actions; leave out --no-masks")
    return env


def _arena_protocol(run: RunSettings, known: envs.ArenaProtocol | None) -> envs.ArenaProtocol | None:
    given = {each.name: value for each in fields(envs.ArenaProtocol) if (value := getattr(run, each.name)) is not None}
    if is_arena(env := run.given("env")):
        return replace(known or getattr(env, "protocol", envs.ArenaProtocol()), **given)
    if given:
        raise ValueError(f"{next(iter(given))} is for arena:PATH and animalai:PATH, and not for {run.env}")
    return None


def _with_defaults(run: RunSettings, learner_class: Any, changes: dict[str, Any]) -> RunSettings:
    loop, size = _loop(run, learner_class, changes), _usual_size(run, learner_class, changes)
    return run.replace(
        loop=loop,
        level_ranking=(run.level_ranking or _usual_ranking(run)) if run.level_replay else None,
        num_envs=run.num_envs or size.num_envs,
        steps=run.steps if run.has_limit else size.steps,
        eval_episodes=run.eval_episodes or (100 if is_multi(run.given("env")) else 10),
        dataset=run.dataset and str(Path(run.dataset).expanduser().absolute()),
        load=run.load and str(find_weights(run.load).absolute()),
        player=run.player and str(Path(run.player).expanduser().absolute()),
        env=_from_anywhere(run.env),
        eval_env=run.eval_env and _from_anywhere(run.eval_env),
    )


def _usual_ranking(run: RunSettings) -> str:
    from jaxcade.envs.functional.registry import reports_success

    env = run.given("env")
    has_levels = is_jax(env) and not (is_multi(env) or run.env.startswith("jaxatari"))  # or `make` will refuse it
    return "learnability" if has_levels and reports_success(env, run.options) else "errors"


def _usual_size(run: RunSettings, learner_class: Any, changes: dict[str, Any]) -> RunSize:
    env = run.given("env")
    size = _ON_ATARI if is_atari(env) or run.env.startswith("jaxatari") else _ELSEWHERE
    if issubclass(learner_class.settings_class, LearnerSettings):
        has_cheap_steps = is_jax(env) and not run.env.startswith("jaxatari:")
        costly = "atari" if size is _ON_ATARI else "other"
        kind = "arena" if is_arena(env) and is_jax(env) else "cheap" if has_cheap_steps else costly
        size = learner_class.settings_class.run_size(size, run.preset.lower(), kind, changes)
    if user_envs.is_single(env):
        return size._replace(num_envs=getattr(env, "num_envs", 1))
    loop = algorithms.default_loop(learner_class)
    is_unity = run.env.startswith("animalai:")  # each copy is a whole process
    if (
        (loop == "offline" and not _may_be_a_simulator(run))
        or algorithms.overrides_callbacks(learner_class)
        or (is_unity and loop != "async")
    ):
        return size._replace(num_envs=1)
    return size


def _loop(run: RunSettings, learner_class: Any, changes: dict[str, Any]) -> str:
    usual = algorithms.default_loop(learner_class)
    is_async, is_offline = usual == "async", usual == "offline"
    loop = run.loop or ("pipeline" if usual == "host" and run.preset.lower() == "large" else usual)
    if not run.loop and usual == "host" and _compiles(run, learner_class) and not changes.get("model"):
        loop = "compiled"
    if (loop == "async" and not is_async) or (loop != "async" and (run.workers or run.address)):
        raise ValueError("the async loop, --workers and --address go together, and only with a3c or async-q")
    if is_offline and not run.dataset:
        raise ValueError(f"{run.algorithm} needs --dataset DIR, which `eval --record` or `play --record` writes")
    if not is_offline == bool(run.dataset) == (loop == "offline"):
        raise ValueError("the offline loop and --dataset go together, and only with bc or iql")
    if run.chunk_steps and loop not in ("compiled", "pipeline"):
        raise ValueError(f"chunk_steps is for the compiled loop and the pipeline, and this run has the {loop} loop")
    if run.env_processes and loop not in ("host", "pipeline"):
        raise ValueError(f"env_processes has no effect under the {loop} loop")
    return loop


def _compiles(run: RunSettings, learner_class: Any) -> bool:
    """Returns whether the compiled loop seems to suit the run. The loop itself has the last word, as it is built."""
    has_algorithm = hasattr(learner_class, "algorithm") and not users_own(learner_class)
    return is_jax(run.given("env")) and not run.opponent and has_algorithm


def _from_anywhere(env: str) -> str:
    """Returns the environment's id, with any ROM's or arena's path spelled to hold in any working folder."""
    if is_arena(env):
        from jaxcade.envs.arena.sources import from_anywhere

        kind, _, path = env.partition(":")
        return f"{kind}:{from_anywhere(path)}"
    if is_console(env):
        kind, _, rom = env.partition(":")
        return f"{kind}:{Path(rom).expanduser().absolute()}"
    return str(Path(env).absolute()) if Path(env).suffix and os.path.isfile(env) else env


def _to_fine_tune(weights: Path, changes: dict[str, Any], flip_kernels: bool) -> Model:
    cnn = open_weights(weights, changes.get("network"), flip_kernels, *map(changes.get, ("head", "torso", "model")))
    architecture = cnn.settings.architecture() | {"frame_stack": cnn.frame_stack}
    architecture.pop("model", None)  # its digest has told whether it is the same
    for name, stored in architecture.items():
        given, stored = described(changes.get(name, stored)), described(stored)
        if given != stored and str(given).lower() != str(stored).lower():
            raise ValueError(f"{weights} has {name} = {stored}, not {given}; leave that setting out")
    return cnn
