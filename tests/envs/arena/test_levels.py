import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcade.envs.arena import Arena
from jaxcade.envs.arena.curriculum import CURRICULA, MOST_PARTS, curriculum
from jaxcade.envs.arena.kinds import KINDS
from jaxcade.envs.functional.sparing import sparingly
from tests.arenas import spawned

pytestmark = pytest.mark.brief


def test_the_curriculum_sends_a_colour_only_for_walls_ramps_and_tunnels():
    items = [item for plan in curriculum("curriculum") for item in plan.items]
    assert {item.name for item in items if item.colors} == {"Wall", "Ramp", "CylinderTunnel"}
    assert all(item.colors for item in items if item.name == "Wall")


def test_the_curriculum_has_every_sort_of_task_and_each_keeps_its_food():
    plans = curriculum("curriculum")[:400]
    layouts = Arena.of(plans).layouts
    assert layouts.kind.shape[1] == MOST_PARTS and 20 < sum(bool(plan.blackouts) for plan in plans) < 60
    assert {KINDS[kind].tag for kind in layouts.kind.flat} >= {"red", "wall", "ramp", "block", "death", "hot"}
    assert {plan.source for plan in plans} == {task.__name__ for tasks, _ in CURRICULA.values() for task in tasks}
    for seed, plan in enumerate(plans[:100]):
        parts = spawned(plan, seed).scenery.parts
        assert (np.maximum(parts.trait("worth"), 0) * 2 * parts.radius).sum() > plan.pass_mark + 0.99


def test_sparing_work_gives_what_a_branch_would():
    needed, values = np.array([True, False, True]), jnp.arange(6.0).reshape(3, 2)
    each = jax.vmap(lambda need, value, own: sparingly(need, lambda x, a, b: x * a + b, value, own, jnp.float32(1)))
    assert each(needed, values, jnp.array([2.0, 3, 4])).tolist() == [[1, 3], [2, 3], [17, 21]]
