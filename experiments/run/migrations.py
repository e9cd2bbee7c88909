"""Fills in the settings that an earlier release's `config.toml` lacks, so that its run keeps its own recipe."""

from contextlib import suppress
from typing import Any

_NO_HORIZON = {"horizon_steps": 0, "first_discount": 1.0}


def upgraded(values: dict[str, Any], version: int) -> dict[str, Any]:
    """Returns a run's own config in the present format. Its other settings tell which of these its learner has."""
    for last_version, unsaid in (1, _unsaid_in_version_1), (2, _unsaid_in_version_2):
        values = unsaid(values) | values if version <= last_version else values
    if version <= 2 and (arguments := with_ruleset(values.get("env"), values.get("env_args", []))):
        values = values | {"env_args": arguments}
    return values


def with_ruleset(env: object, arguments: Any) -> Any:
    """Returns a stored run's `env_args`. An XLand room used to get an empty ruleset without asking for one."""
    lacks_one = str(env).lower().startswith("xminigrid:xland") and "ruleset" not in str(arguments)
    return sorted([*arguments, "ruleset={}"]) if lacks_one else arguments


def _unsaid_in_version_1(values: dict[str, Any]) -> dict[str, Any]:
    of_dqn = _NO_HORIZON | {"bins": 0, "quantiles": 0, "annealing_steps": 0, "first_n_step": 1}
    return {
        "layout": "version-1",
        "masks": False,
        **({"physics": "simple"} if "time_rule" in values else {}),
        **({"level_ranking": "outcomes"} if values.get("level_replay") else {}),
        **({"weight_decay": 0.0} if "optimizer" in values else {}),
        **(of_dqn if "opening_steps" in values else {}),
    }


def _unsaid_in_version_2(values: dict[str, Any]) -> dict[str, Any]:
    def where(*names: str, **unsaid: Any) -> dict[str, Any]:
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
        **where("sigma", by_rank=True),
        **where("group_size", whole_games=False),
        **({"layout": "version-1"} if "dataset" in values and _is_foreign(values["dataset"]) else {}),
    }


def _is_foreign(dataset: str) -> bool:
    """Another program's dataset used to be read by the first layouts."""
    from jaxcade.handlers.offline.recording import Recording  # it loads JAX, which `--help` must not wait for

    with suppress(OSError, ValueError):
        return not Recording(dataset).spec
    return False
