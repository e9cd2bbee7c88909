"""Turns an earlier release's `config.toml` and saved state into the present form, so that its run keeps its recipe."""

import math
from contextlib import suppress
from typing import Any

from jaxcade.networks.parts import STAGES, is_users
from jaxcade.networks.types import Saved

_NO_HORIZON = {"horizon_steps": 0, "first_discount": 1.0}
_MOVED = "jaxcade.networks.algorithms.", "jaxcade.networks.losses."


def upgraded(values: Saved, version: int) -> Saved:
    """Returns a run's own config in the present format.

    The settings that it has tell which of the later ones its learner takes.
    """
    for last_version, unsaid in (1, _unsaid_in_version_1), (2, _unsaid_in_version_2), (3, _unsaid_in_version_3):
        values = unsaid(values) | values if version <= last_version else values
    return _respelled(values, values.get("env")) if version <= 2 else values


def upgraded_training(state: Saved, version: int, env: str, eval_every: int | None, games: int) -> Saved:
    """Returns the state of a `Training`, whose evaluations have so many `games`, in the present format."""
    later = {"owes_evaluation": False, "logged_rows": None, "stops_unevaluated": False, "unscored_file": None}
    state = later | state | {"settings": _respelled(state["settings"], env)}
    if version > 1:
        return state
    # Without `eval_every`, version 1 stopped at a score and chose its best weights by training games.
    best = (0, state["best_score"], games) if eval_every and state["best_score"] > -math.inf else None
    counters = dict.fromkeys(("retry_step", "misses", "latest_ticks", "total_ticks"), 0)
    evaluator = {"latest": None, "best": best, "lengths": [], "scorer": None, "tried_step": state["evaluated_step"]}
    files = {} if best else {"best_file": None, "unscored_file": state["best_file"]}
    own = {"evaluator": evaluator | counters, "had_callback": False, "changed_settings": {}, "stops_unevaluated": True}
    return state | files | own


def _respelled(values: Saved, env: object) -> Saved:
    """Returns the settings of version 2 as they are written now."""
    values = {name: value.replace(*_MOVED) if isinstance(value, str) else value for name, value in values.items()}
    if arguments := _with_ruleset(env, values.get("env_args", [])):
        values["env_args"] = arguments
    if values.pop("lstm", False):
        values["torso"] = "plain-lstm"
    start, first_n_step, shifting = (values.pop(name, 0) for name in ("opening_steps", "opening_n_step", "shift_steps"))
    for name, first in {"n_step": first_n_step, "action_gap": 0, "shift_pixels": 0}.items():
        stages = {0: first, start: values.get(name)} | (
            {start + shifting: 0} if name == "shift_pixels" and shifting else {}
        )
        if len(set(stages.values())) > 1 and not is_users(values[name]):
            values[name] = STAGES + ",".join(f"{step}={value}" for step, value in stages.items())
    return values


def _with_ruleset(env: object, arguments: Any) -> Any:
    """Returns a stored run's `env_args`. An XLand room used to get an empty ruleset without asking for one."""
    lacks_one = str(env).lower().startswith("xminigrid:xland") and "ruleset" not in str(arguments)
    return sorted([*arguments, "ruleset={}"]) if lacks_one else arguments


def _unsaid_in_version_1(values: Saved) -> Saved:
    of_dqn = _NO_HORIZON | {"bins": 0, "quantiles": 0, "annealing_steps": 0, "first_n_step": 1}
    return {
        "layout": "version-1",
        "masks": False,
        **({"physics": "simple"} if "time_rule" in values else {}),
        **({"level_ranking": "outcomes"} if values.get("level_replay") else {}),
        **({"weight_decay": 0.0} if "optimizer" in values else {}),
        **(of_dqn if "opening_steps" in values else {}),
    }


def _unsaid_in_version_2(values: Saved) -> Saved:
    def where(*names: str, **unsaid: Any) -> Saved:
        return unsaid if values.keys() >= set(names) else {}

    plays_alone = "dataset" not in values and "separate_weights" not in values
    return {
        **where("optimizer", scale_rewards=False),
        **(where("clip_rewards", hold_steps=1) if plays_alone else {}),
        **(where("entropy_bonus", separate_value=False) if plays_alone else {}),
        **(where("clip_range", weight_averaging=0.0, hold_power=1.0) if plays_alone else {}),
        **(where("clip_rewards", "rollout_steps", hold_fading_steps=0) if plays_alone else {}),
        **where("target_rate", hold_fading_steps=0, batch_norm=False, critic_batches=1),
        **where("epochs", "epsilon_steps", weight_averaging=0.0, action_gap=0.0, **_NO_HORIZON),
        **where("epochs", "value_weight", **_NO_HORIZON),
        **where("replay_capacity", "n_step", hindsight_goals=0),
        **where("sigma", by_rank=True),
        **where("group_size", whole_games=False),
        **({"layout": "version-1"} if "dataset" in values and _is_foreign(values["dataset"]) else {}),
    }


def _unsaid_in_version_3(values: Saved) -> Saved:
    return {"text": False} | ({"action_values": False} if "pool_size" in values else {})


def _is_foreign(dataset: str) -> bool:
    """Returns whether another program made the dataset. Such a dataset used to be read by the first layouts."""
    from jaxcade.handlers.loops.offline.recording import Recording  # it loads JAX, which `--help` must not wait for

    with suppress(OSError, ValueError):
        return not Recording(dataset).spec
    return False
