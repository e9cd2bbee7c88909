"""A run's own settings, and the TOML file that holds them together with the learner's."""

import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from jaxcade.envs.registry import MAX_ENVS
from jaxcade.envs.spec import TIME_RULES
from jaxcade.envs.text import decode
from jaxcade.experiments import algorithms
from jaxcade.experiments.commands.flags import typed
from jaxcade.experiments.run.folder import CONFIG, ORIGIN
from jaxcade.networks.validation import Settings, setting, suggestion, too_new

FORMAT_VERSION = 1
MAX_CONFIG_BYTES = 64 * 1024
MAX_SEED = 2**32 - 1
MAX_EVAL_ENVS = 16
EVAL_EPSILON = 0.001
LIMITS = ("steps", "minutes", "stop_at_score")


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    algorithm: str = setting("dqn", f"{', '.join(algorithms.ALGORITHMS)}, or MODULE:CLASS for your own.")
    env: str = setting("", "An Atari game, gym:ID, jaxatari:GAME, gymnax:NAME or arena:PATH; see `jaxcade envs`.")
    preset: str = setting(
        "fast",
        "The learner's settings to start from: fast, legacy, and rainbow or nature (dqn) or paper (a3c, async-q).",
    )
    steps: int | None = setting(
        None,
        "Stop after this many steps. With no other limit: 1,000,000 on Atari, 100,000 elsewhere; a3c and async-q take "
        "twice as many, evolve 5 times, and pqn and ppo 5,000,000 on objects, gymnax and the arena.",
        low=1,
    )
    minutes: float | None = setting(None, "Stop after this much time, start-up included.", low=0.001)
    stop_at_score: float | None = setting(None, "Stop when the last 20 games average this.")
    seed: int = setting(0, "The same seed gives the same run, unless several workers race.", low=0, high=MAX_SEED)
    num_envs: int | None = setting(
        None,
        "Copies of the environment: 16 on Atari, else 8; to evolve, one for each member, up to 256; for pqn and "
        "ppo 16, 32 in the arena, or 64 on objects and on gymnax; 1 for the Unity player. "
        "For a3c and async-q it counts each worker's, and the preset gives it.",
        low=1,
        high=MAX_ENVS,
    )
    sticky: float | None = setting(
        None, "Atari's chance of repeating the last action: 0.25 unless ENV says otherwise.", low=0, high=0.99
    )
    exact: bool = setting(False, "Use Atari emulators that can be saved, so that resuming is bit for bit.")
    normalize: bool = setting(False, "Scale a JAX environment's observations by their running mean and deviation.")
    resolution: int | None = setting(None, "Animal-AI's camera, in pixels a side: 84; 0 for none.", low=0, high=512)
    rays: int | None = setting(None, "Animal-AI's rays on each side of the central one: none.", low=0, high=100)
    ray_degrees: float | None = setting(None, "From the central ray to the outermost: 60.", low=1e-3, high=180)
    time_rule: str | None = setting(None, "How time costs in Animal-AI: as in 2019 unless said.", choices=TIME_RULES)
    action_repeat: int | None = setting(None, "Animal-AI's steps in each decision: 1.", low=1, high=30)
    half_turn: bool | None = setting(None, "Animal-AI's action 0 turns the agent round, in place of doing nothing.")
    level_replay: bool = setting(False, "Repeat those of arena:PATH's levels that there is most to learn from.")
    player: str | None = setting(None, "The Unity player's executable, for animalai:PATH.")
    step_penalty: float = setting(0.0, "Taken from each reward that is learned from. Scores stay raw.", low=0)
    reward_scale: float = setting(1.0, "Multiplies each reward that is learned from. Scores stay raw.", low=1e-9)
    loop: str | None = setting(
        None,
        "What feeds the learner. Default: async for a3c and async-q, offline for bc and iql, else host. compiled is "
        "the fast one for JAX environments, with pqn, ppo, dqn or evolve.",
        choices=("host", "async", "compiled", "offline"),
    )
    dataset: str | None = setting(None, "The folder of recorded games that bc and iql learn from.")
    chunk_steps: int | None = setting(None, "Steps between the compiled loop's reports.", low=1, high=1 << 24)
    workers: int | None = setting(None, "The async loop's workers. Default: one a core, up to 16.", low=1, high=1024)
    address: str | None = setting(None, "Run those workers on the Ray cluster at HOST:PORT, or at auto.")
    out: str | None = setting(None, "The run folder. Default: a new one under runs/.")
    load: str | None = setting(None, "Weights, or a run folder, to fine-tune.")
    flip_kernels: bool = setting(False, "The legacy weights to load were trained without cuDNN.")
    eval_every: int | None = setting(
        None,
        "Steps between evaluations, which then choose the best weights. For bc and iql: 200,000 on Atari, else 20,000.",
        low=1,
    )
    eval_env: str | None = setting(None, "Another environment for those evaluations.")
    eval_episodes: int = setting(10, "Games in each of them.", low=1)
    log_every: int = setting(2_000, "Steps between lines of metrics.", low=1)
    save_seconds: float = setting(60.0, "Seconds between saves of the weights and the state.", low=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, needed in ("eval_env", "eval-every"), ("flip_kernels", "load"):
            is_implied = needed == "eval-every" and self.dataset
            if getattr(self, name) and not (is_implied or getattr(self, needed.replace("-", "_"))):
                raise ValueError(f"{name} has no effect without --{needed}")
        for name in "out", "load", "dataset":
            if getattr(self, name) == "":
                raise ValueError(f"--{name} is empty; give it a path")


def split_settings(given: dict[str, Any], source: object) -> tuple[RunSettings, dict[str, Any]]:
    """The run's settings, and the changes to the learner's preset. `source` is the file to blame."""
    run = RunSettings(**typed(given, RunSettings))
    if not run.env:
        raise ValueError(f"{source} names no env")
    learner_settings = algorithms.settings_class(run.algorithm)
    known = [*RunSettings.declared(), *learner_settings.declared()]
    for name in given:
        if name not in known:
            raise ValueError(f"{source}: there is no setting {name!r}. {suggestion(name, known)}")
    return run, learner_settings.check_each(typed(given, learner_settings))


def stored_settings(run_folder: Path) -> tuple[RunSettings, dict[str, Any]]:
    return split_settings(read_config(run_folder / CONFIG), run_folder / CONFIG)


def from_origin(run: RunSettings, run_folder: Path) -> RunSettings:
    """With the folder's own copy of any weights that the run fine-tunes."""
    return run.replace(load=str(run_folder / ORIGIN), flip_kernels=False) if run.load else run


def dump_config(run: RunSettings, learner: Settings) -> bytes:
    """Without `out`, so that the file can repeat the run somewhere else."""
    values = {"format_version": FORMAT_VERSION} | run.values() | learner.values() | {"out": None}
    return tomli_w.dumps({name: value for name, value in values.items() if value is not None}).encode()


def read_config(path: Path) -> dict[str, Any]:
    """A flat table."""
    table = read_toml(path)
    for key, value in table.items():
        if isinstance(value, dict | list):
            raise ValueError(f"{path}: {key} is a table or a list; settings are plain `name = value` lines")
    values = by_name(table.items(), path)
    check_version(values, path)
    return values


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_CONFIG_BYTES + 1)
    if len(data) > MAX_CONFIG_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_CONFIG_BYTES // 1024} KiB for a config file")
    try:
        return tomllib.loads(decode(data))
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply; settings are plain `name = value` lines") from None
    except ValueError as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from error


def setting_name(key: str) -> str:
    """Keys may have any letter case, and hyphens for underscores."""
    return key.strip().lower().replace("-", "_")


def by_name(
    items: Iterable[tuple[str, Any]], path: Path, name_of: Callable[[str], str] = setting_name
) -> dict[str, Any]:
    values = {}
    for key, value in items:
        if (name := name_of(key)) in values:
            raise ValueError(f"{path} sets {name} twice")
        values[name] = value
    return values


def check_version(values: dict[str, Any], path: Path) -> None:
    """Takes it out of `values`."""
    version = values.pop("format_version", FORMAT_VERSION)
    if str(version) not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(too_new(path, version, FORMAT_VERSION))
