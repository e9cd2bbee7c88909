"""The current player's time rule, as seen from outside."""

import math
from collections import Counter
from dataclasses import replace

from jaxcade.envs.arena.plan import ArenaPlan, UnsaidLimit
from jaxcade.envs.arena.world import TICKS_PER_STEP, TICKS_PER_UNIT

_PENALTY_THRESHOLD = -0.45
"""This reward lies between that of a step in a hot zone and that of the smallest red goal, which costs 0.5."""


def ran_out_of_time(plan: ArenaPlan, health: float, reward: float) -> bool:
    """Returns whether an episode ended because its time ran out, judging by its last health and reward.

    The player never says why an episode ended, and a red goal or a death zone also takes the last health.
    """
    has_limit = plan.t and not isinstance(plan.t, UnsaidLimit)
    time_cost = TICKS_PER_STEP / (TICKS_PER_UNIT * plan.t) if has_limit else 0
    return bool(health < 1e-3 and reward + time_cost > _PENALTY_THRESHOLD)


def at_2019_pace(plan: ArenaPlan) -> ArenaPlan:
    """Shortens a plan's times so that, on a current player, a step costs 1/t and blackouts keep their steps."""
    if len(plan.blackouts) == 1 and plan.blackouts[0] < 0:
        blackouts = [-max(1, round(_in_units(-plan.blackouts[0])))]
    else:  # two toggles that fall together cancel
        toggles = Counter(round(_in_units(step)) for step in plan.blackouts)
        blackouts = [time for time, count in toggles.items() if count % 2]
    return replace(
        plan, t=math.ceil(_in_units(plan.t)), blackouts=blackouts, then=plan.then and at_2019_pace(plan.then)
    )


def _in_units(steps: int) -> float:
    return steps * TICKS_PER_STEP / TICKS_PER_UNIT
