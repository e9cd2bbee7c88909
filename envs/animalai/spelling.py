"""Puts a plan into the form that the real player takes. It stops or hangs at much that our own arena reads."""

from dataclasses import replace
from typing import Any

from jaxcade.envs.arena.cast import kind_of
from jaxcade.envs.arena.kinds import AGENT, KINDS, index_of
from jaxcade.envs.arena.layout import check_keys
from jaxcade.envs.arena.plan import RANDOM, ArenaPlan, Item, Operation, UnsaidLimit, Vector3


def for_player(plan: ArenaPlan) -> ArenaPlan:
    """Returns a plan for the real player.

    It refuses keys that the player lacks, and drops objects that it would skip.
    """
    check_keys(plan)
    has_limit = plan.t and not isinstance(plan.t, UnsaidLimit)
    return replace(
        plan,
        items=[_spelled(item) for item in plan.items if kind_of(item)],
        blackouts=[step for step in plan.blackouts if step <= plan.t or not has_limit],
        others={key: node for key, node in plan.others.items() if key == "randomSeed"},
        then=plan.then and for_player(plan.then),
    )


def _spelled(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_spelled, value))
    if not isinstance(value, Item | Operation):
        return value
    value = replace(value, settings={key: _spelled(each) for key, each in value.settings.items()})
    if isinstance(value, Operation):
        return value
    if "rewardNames" in value.settings:
        value.settings["rewardNames"] = [KINDS[index_of(name)].name or name for name in value.settings["rewardNames"]]
    if index_of(value.name) == AGENT:
        value.positions, value.rotations = value.positions or [Vector3(RANDOM, 0, RANDOM)], value.rotations or [RANDOM]
    return replace(value, name=KINDS[index_of(value.name)].name or value.name, others={})
