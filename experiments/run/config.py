"""A run's own settings, and the TOML file that holds them together with the learner's."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from jaxcade.envs.ids import canonical
from jaxcade.envs.options import Options
from jaxcade.envs.registry import LEVEL_RANKINGS, MAX_ENVS
from jaxcade.envs.spec import PHYSICS, TIME_RULES
from jaxcade.envs.toml import read_toml
from jaxcade.experiments import algorithms
from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run import user_envs
from jaxcade.experiments.run.folder import CONFIG, ORIGIN
from jaxcade.experiments.run.migrations import upgraded
from jaxcade.experiments.run.objects import agree, is_unnamed, recorded
from jaxcade.networks.validation import Settings, setting, suggestion, too_new

FORMAT_VERSION = 4
MAX_SEED = 2**32 - 1
MAX_SEEDS = 200
"""Seeds are limited because each keeps four files open, and 1,024 open files is a usual limit."""
MAX_EVAL_ENVS = 16
EVAL_EPSILON = 0.001
_PLURALS = {"env_arg": "env_args", "wrapper": "wrappers"}
LIMITS = ("steps", "minutes", "stop_at_score")
STOP_AT_SCORE_HELP = "Stop when the last 20 games average this, and so does an evaluation of the weights."

Configs = str | os.PathLike | Sequence[str | os.PathLike]


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    algorithm: str = setting("dqn", f"{', '.join(algorithms.ALGORITHMS)}, or MODULE:CLASS for your own.")
    env: str = setting("", "An Atari game, gym:ID, jaxatari:GAME, gymnax:NAME or arena:PATH; see `jaxcade envs`.")
    preset: str = setting(
        "fast",
        "The learner's settings to start from: fast, legacy, large (dqn, prioritized, pqn and ppo, for an "
        "accelerator), rainbow or nature (dqn), or paper (a3c, async-q).",
    )
    steps: int | None = setting(
        None,
        "Stop after this many steps. With no other limit: 1,000,000 on Atari, 100,000 elsewhere; a3c and async-q take "
        "twice as many, evolve 5 times, and pqn and ppo 5,000,000 on objects, gymnax and the arena. "
        "The large preset takes ten times as many. Either preset goes on until its schedules have ended.",
        low=1,
    )
    minutes: float | None = setting(None, "Stop after this much time, start-up included.", low=0.001)
    stop_at_score: float | None = setting(None, STOP_AT_SCORE_HELP)
    seed: int = setting(0, "The same seed gives the same run, unless several workers race.", low=0, high=MAX_SEED)
    seeds: int | None = setting(
        None,
        "Train this many seeds from --seed on, into OUT/seed-K. The compiled loop trains them all at once.",
        low=1,
        high=MAX_SEEDS,
    )
    num_envs: int | None = setting(
        None,
        "Copies of the environment: 16 on Atari, else 8; to evolve, one for each member, up to 256; for pqn and "
        "ppo 16, 32 in the arena, or 64 on objects, on gymnax and for ppo on Atari; 1 for the Unity player. "
        "For a3c and async-q it counts each worker's, and the preset gives it. The large preset has 8 for each core. "
        "With several agents it counts games, and not seats.",
        low=1,
        high=MAX_ENVS,
    )
    sticky: float | None = setting(
        None, "Atari's chance of repeating the last action: 0.25 unless ENV says otherwise.", low=0, high=0.99
    )
    exact: bool = setting(False, "Use Atari emulators that can be saved, so that resuming is bit for bit.")
    normalize: bool = setting(False, "Scale observations by their running mean and deviation; not for Atari.")
    env_args: tuple[str, ...] = setting((), "KEY=VALUE for the environment's constructor. It may be repeated.")
    wrappers: tuple[str, ...] = setting(
        (), "MODULE:CLASS or MODULE:CLASS(KEY=VALUE) to wrap the environment in. It may be repeated, innermost first."
    )
    masks: bool | None = setting(None, "Obey the environment's legal-action masks. Default: wherever it has any.")
    text: bool = setting(True, "Read the text in an observation, such as an instruction. Otherwise it is left out.")
    factored: bool = setting(
        False, "Let a policy choose each branch of the actions by itself, as it does past 4,096 combinations."
    )
    layout: str | None = setting(
        None,
        "What the axes of an observation mean, where its shape does not tell: vector, or h, w and a c for each axis "
        "of channels, as in chw. For several parts: camera=hwc,board=vector.",
    )
    resolution: int | None = setting(None, "Animal-AI's camera, in pixels a side: 84; 0 for none.", low=0, high=512)
    rays: int | None = setting(None, "Animal-AI's rays on each side of the central one: none.", low=0, high=100)
    ray_degrees: float | None = setting(None, "From the central ray to the outermost: 60.", low=1e-3, high=180)
    time_rule: str | None = setting(None, "How time costs in Animal-AI: as in 2019 unless said.", choices=TIME_RULES)
    action_repeat: int | None = setting(None, "Animal-AI's steps in each decision: 1.", low=1, high=30)
    half_turn: bool | None = setting(None, "Animal-AI's action 0 turns the agent round, in place of doing nothing.")
    physics: str | None = setting(
        None, "The arena's physics and view: the current player's unless said.", choices=PHYSICS
    )
    in_order: bool = setting(False, "Play Animal-AI's arenas one after another, in place of drawing them at random.")
    level_replay: bool = setting(False, "Repeat those of a JAX environment's levels that there is most to learn from.")
    level_ranking: str | None = setting(
        None,
        "What tells those levels. Default: learnability where the environment reports is_success, and else errors.",
        choices=LEVEL_RANKINGS,
    )
    replayed_only: bool = setting(False, "With level replay, learn nothing from the games that try out a new level.")
    player: str | None = setting(None, "The Unity player's executable, for animalai:PATH.")
    step_penalty: float = setting(0.0, "Taken from each reward that is learned from. Scores stay raw.", low=0)
    reward_scale: float = setting(1.0, "Multiplies each reward that is learned from. Scores stay raw.", low=1e-9)
    guidance: float = setting(
        0.0, "In the arena, a reward for each unit by which the route to the food gets shorter. Scores stay raw.", low=0
    )
    loop: str | None = setting(
        None,
        "What feeds the learner. Default: async for a3c and async-q, offline for bc and iql, compiled for JAX "
        "environments, else host. pipeline is the host loop with the replay on "
        "the device, which the large preset takes where that fits.",
        choices=("host", "pipeline", "async", "compiled", "offline"),
    )
    dataset: str | None = setting(None, "The folder of recorded games that bc and iql learn from.")
    chunk_steps: int | None = setting(
        None, "Steps between the reports of the compiled or the pipeline loop.", low=1, high=1 << 24
    )
    env_processes: int | None = setting(
        None,
        "Other processes to step a Gymnasium environment in; 0 for none. Default: one a core if it is slow.",
        low=0,
        high=1024,
    )
    workers: int | None = setting(None, "The async loop's workers. Default: one a core, up to 16.", low=1, high=1024)
    address: str | None = setting(None, "Run those workers on the Ray cluster at HOST:PORT, or at auto.")
    out: str | None = setting(None, "The run folder. Default: a new one under runs/.")
    load: str | None = setting(None, "Weights, or a run folder, to fine-tune.")
    flip_kernels: bool = setting(False, "The legacy weights to load were trained without cuDNN.")
    eval_every: int | None = setting(
        None,
        "Steps between the evaluations that choose the best weights. Default: as many as cost 5% of the run. "
        "Without it, bc and iql keep their latest weights.",
        low=1,
    )
    eval_env: str | None = setting(None, "Another environment for those evaluations.")
    eval_episodes: int | None = setting(None, "Games in each of them: 10, or 100 with several agents.", low=1)
    opponent: str | None = setting(
        None, "random, or weights, to take all seats but one of a game of several agents, so that any learner can play."
    )
    eval_opponent: str | None = setting(
        None, "random, or weights, for evaluations to play against. Default: any opponent, or random unless in a team."
    )
    log_every: int = setting(2_000, "Steps between lines of metrics.", low=1)
    save_seconds: float = setting(60.0, "Seconds between saves of the weights and the state.", low=0)
    keep_every: int | None = setting(None, "Keep the weights of every so many steps, in the folder kept/.", low=1)
    track: str | None = setting(None, "Send the settings, metrics and final files there.", choices=("wandb", "mlflow"))
    share_programs: bool | None = setting(
        None, "Compile programs that also serve other learning rates and the like, as the trials of `tune` do."
    )
    objects: Mapping[str, object] = field(default_factory=dict, compare=False)
    """This holds what `algorithm`, `env` and `eval_env` stand for, where they were given as Python objects."""
    names_its_preset: bool = field(default=True, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.seed, Iterable) and not isinstance(self.seed, str):
            raise ValueError(f"seed must be one whole number, not {self.seed!r}; for several, use seeds=N or a sweep")
        super().__post_init__()
        for name in "env", "eval_env":
            object.__setattr__(self, name, canonical(getattr(self, name)))
        options = Options.of(self.env_args, self.wrappers)
        object.__setattr__(self, "env_args", options.arguments)
        object.__setattr__(self, "wrappers", options.wrappers)
        if self.flip_kernels and not self.load:
            raise ValueError("flip_kernels has no effect without --load")
        if self.level_ranking and not self.level_replay:
            raise ValueError("level_ranking has no effect without --level-replay")
        if self.seed + (self.seeds or 1) - 1 > MAX_SEED:
            raise ValueError(f"--seeds {self.seeds} from --seed {self.seed} goes past the last seed, {MAX_SEED:,}")
        for name in "out", "load", "dataset", "opponent", "eval_opponent":
            if getattr(self, name) == "":
                raise ValueError(f"--{name} is empty; give it a path")

    @property
    def options(self) -> Options:
        return Options(self.env_args, self.wrappers)

    @property
    def has_limit(self) -> bool:
        return any(getattr(self, name) is not None for name in LIMITS)

    @property
    def is_self_play(self) -> bool:
        return _is_self_play(vars(self))

    @property
    def keeps_its_latest(self) -> bool:
        """Returns whether the run's latest weights count as its best, whatever they score.

        To beat a weak opponent by more is no sign of better play. An offline run must not choose by playing unasked.
        """
        return self.is_self_play or bool(self.dataset and not self.eval_every)

    def given(self, name: str) -> Any:
        """Returns the Python object behind a setting, or else the setting's value."""
        return self.objects.get(name, getattr(self, name))


def requested_settings(
    given: Mapping[str, object], in_config: Mapping[str, object], config: object
) -> tuple[RunSettings, dict[str, Any]]:
    """Returns the run's settings and the changes to the learner's preset, from flags or keywords.

    Those override the values in the file `config`. None counts as not given.
    """
    given = {_PLURALS.get(name, name): value for name, value in given.items() if value is not None}
    if "preset" in in_config and given.get("preset", in_config["preset"]) != in_config["preset"]:
        raise ValueError(f"{config} is written for the {in_config['preset']} preset; leave out --preset, or --config")
    if "env_args" in given and "env_args" in in_config:
        given["env_args"] = _joined_env_args(in_config, given)
    run, changes = split_settings({**in_config, **given}, config)
    if _is_a_runs_own(in_config) and hasattr(kind := algorithms.settings_class(run.given("algorithm")), "superseded"):
        # Its values are a preset's, which give way to flags just as they do there.
        flags = {name: changes[name] for name in changes if name in given}
        changes |= kind.superseded(flags) | flags
    return run, changes


def _joined_env_args(*tables: Mapping[str, Any]) -> tuple[str, ...]:
    return sum((Options.of(table["env_args"]).arguments for table in tables), ())


def _is_a_runs_own(values: Mapping[str, object]) -> bool:
    """Returns whether a run wrote this config, as opposed to a user, whose config has only some settings."""
    return values.keys() >= {"save_seconds", "log_every", "flip_kernels"}


def split_settings(given: dict[str, Any], source: object) -> tuple[RunSettings, dict[str, Any]]:
    """Splits the values into the run's settings and the changes to the learner's preset.

    `source` is the file to blame for a mistake, if there is one.
    """
    refuse_unnamed(given, source)
    given = {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in given.items()}
    objects = {}
    for name in given.keys() & {"algorithm", "env", "eval_env"}:
        if not isinstance(given[name], str | int):
            given[name], objects[name] = _identified(name, given[name])
    run = RunSettings(**typed(given, RunSettings), objects=objects, names_its_preset="preset" in given)
    if not run.env:
        raise ValueError(f"{source or 'the run'} names no env")
    learner_settings = algorithms.settings_class(run.given("algorithm"))
    known = [*RunSettings.declared(), *learner_settings.declared()]
    for name in given:
        if name not in known:
            blamed = f"{source}: " if source else ""
            raise ValueError(f"{blamed}there is no setting {name!r}. {suggestion(name, known)}")
    return run, learner_settings.check_each(typed(given, learner_settings))


def refuse_unnamed(given: Mapping[str, object], source: object) -> None:
    if missing := [name for name, value in given.items() if is_unnamed(value)]:
        raise ValueError(
            f"{source} has {' and '.join(f'{name} = {given[name]}' for name in missing)}, which cannot be imported. "
            f"From Python, give {', '.join(f'{name}=...' for name in missing)} again to jaxcade.resume or jaxcade.train"
        )


def stored_settings(
    run_folder: Path, objects: Mapping[str, object] | None = None
) -> tuple[RunSettings, dict[str, Any]]:
    """Reads the run's and the learner's settings from a run folder. `objects` replace the config's records of them."""
    stored = read_config(run_folder / CONFIG)
    for name, value in (objects or {}).items():
        if name not in stored:
            raise ValueError(f"the run in {run_folder} has no setting {name!r}. {suggestion(name, [*stored, *LIMITS])}")
        record = _identified(name, value)[0]
        if not agree(stored[name], record):
            raise ValueError(
                f"the run in {run_folder} has {name} = {stored[name]}, not {record}. "
                "To change that, start a new run from its weights with load."
            )
    return split_settings({**stored, **(objects or {})}, run_folder / CONFIG)


def _identified(name: str, value: object) -> tuple[object, object]:
    """Returns what a config records for a setting, and the value that a run is built from."""
    if name == "algorithm" and not isinstance(value, str):
        return algorithms.name_of(value), value
    if name in ("env", "eval_env") and not isinstance(value, str):
        return user_envs.identify(value)
    return recorded(value), value


def from_origin(run: RunSettings, run_folder: Path) -> RunSettings:
    """Returns the settings with `load` pointing at the folder's own copy of any weights that the run fine-tunes."""
    return run.replace(load=str(run_folder / ORIGIN), flip_kernels=False) if run.load else run


def dump_config(run: RunSettings, learner: Settings) -> bytes:
    """Returns the run's config as TOML, without `out`, so that the file can repeat the run somewhere else."""
    values = {"format_version": FORMAT_VERSION} | run.values() | learner.values() | {"out": None}
    return tomli_w.dumps({name: recorded(value) for name, value in values.items() if value not in (None, ())}).encode()


def read_config(path: Path) -> dict[str, Any]:
    """Reads a config file, which must be a flat table but for the environment's arguments and wrappers."""
    table = read_toml(path)
    for key, value in table.items():
        if isinstance(value, dict | list) and setting_name(key) not in _PLURALS.values():
            raise ValueError(f"{path}: {key} is a table or a list; settings are plain `name = value` lines")
    values = by_name(table.items(), path)
    version = check_version(values, path)
    return upgraded(values, version) if _is_a_runs_own(values) else values


def config_files(config: Configs | None) -> Sequence[str | os.PathLike]:
    """Returns the files that the keyword `config` names, which may be none, one or several."""
    return [config] if isinstance(config, str | os.PathLike) else config or []


def read_configs(paths: Iterable[str | os.PathLike]) -> dict[str, Any]:
    """Reads config files into one table, each over those before it."""
    merged: dict[str, Any] = {}
    for path in paths:
        values = read_config(Path(path).expanduser())
        if "env_args" in merged and "env_args" in values:
            values["env_args"] = _joined_env_args(merged, values)
        if _is_a_runs_own(merged) and hasattr(kind := algorithms.settings_class(merged["algorithm"]), "superseded"):
            merged |= kind.superseded(values)
        merged |= values
    return merged


def setting_name(key: str) -> str:
    """Returns the setting that a key names. Keys may have any letter case, and hyphens for underscores."""
    name = key.strip().lower().replace("-", "_")
    return _PLURALS.get(name, name)


def by_name(
    items: Iterable[tuple[str, Any]], path: Path, name_of: Callable[[str], str] = setting_name
) -> dict[str, Any]:
    values = {}
    for key, value in items:
        if (name := name_of(key)) in values:
            raise ValueError(f"{path} sets {name} twice")
        values[name] = value
    return values


def check_version(values: dict[str, Any], path: Path) -> int:
    """Removes the format version from `values` and returns it. An unknown version is refused."""
    version = values.pop("format_version", FORMAT_VERSION)
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(too_new(path, version, FORMAT_VERSION))
    return int(version)


def scores_by_evaluation(config: Mapping[str, Any]) -> bool:
    """Returns whether a run logs its evaluations' games, as it has no training games whose scores mean anything."""
    return bool(config.get("dataset")) or _is_self_play(config)


def _is_self_play(config: Mapping[str, Any]) -> bool:
    return bool(config.get("eval_opponent") and not config.get("opponent"))
