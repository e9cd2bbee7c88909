import zlib
from dataclasses import replace
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxcade.envs.arena import RGB, Arena
from jaxcade.envs.arena.camera import photograph
from jaxcade.envs.arena.curriculum import CURRICULA, MOST_PARTS, curriculum
from jaxcade.envs.arena.kinds import KINDS
from jaxcade.envs.functional.masked_map import sparingly
from tests.arenas import FORWARD, IDLE, history, item, spawned

pytestmark = pytest.mark.brief


def test_the_curriculum_sends_a_colour_only_for_walls_ramps_and_tunnels():
    items = [item for plan in curriculum("curriculum") for item in plan.items]
    assert {item.name for item in items if item.colors} == {"Wall", "Ramp", "CylinderTunnel"}
    assert all(item.colors for item in items if item.name == "Wall")


def test_the_curriculum_has_every_sort_of_task_and_each_keeps_its_food():
    plans = curriculum("everything", arenas=400)
    layouts = Arena.of(plans).layouts
    assert layouts.kind.shape[1] == MOST_PARTS and 20 < sum(bool(plan.blackouts) for plan in plans) < 60
    assert {KINDS[kind].tag for kind in layouts.kind.flat} >= {"red", "wall", "ramp", "block", "death", "hot"}
    assert {plan.source for plan in plans} == {task.__name__ for each in CURRICULA.values() for task in each.tasks}
    for seed, plan in enumerate(plans[:100]):
        parts = spawned(plan, seed).scenery.parts
        assert (np.maximum(parts.trait("worth"), 0) * 2 * parts.radius).sum() > plan.pass_mark + 0.99


@pytest.mark.parametrize(("name", "checksum"), [("curriculum", 4196796419), ("zones", 112747048)])
def test_the_first_releases_curricula_draw_the_arenas_that_they_did(name, checksum):
    plans = curriculum(name, arenas=60)
    drawn = [(plan.t, plan.blackouts, [(each.name, each.sizes) for each in plan.items]) for plan in plans]
    assert zlib.crc32(repr(drawn).encode()) == checksum


def drawn_by(task, count=6):
    plans = curriculum(next(name for name, each in CURRICULA.items() if task in str(each.tasks)), arenas=100)
    return [plan for plan in plans if plan.source == task][:count]


@jax.jit
def shows_food(world):
    red, green, blue = photograph(world.scenery.parts, world.agent.position, world.heading, 1.0, 68, 60).astype(int).T
    return ((green > red + 10) & (green > blue + 30)).any()


@pytest.mark.slow
@pytest.mark.parametrize("task", ["falls_out_of_sight", "rolls_out_of_sight"])
def test_food_that_hides_is_seen_at_first_and_then_not(task):
    for plan in drawn_by(task):
        grey = [replace(each, colors=[RGB(153, 153, 153)] * len(each.colors)) for each in plan.items]
        worlds = history(replace(plan, items=grey), [IDLE] * 40)[0]
        seen = [bool(shows_food(jax.tree.map(itemgetter(tick), worlds))) for tick in range(0, 120, 6)]
        assert any(seen[:8]) and not all(seen[seen.index(True) :]), seen


@pytest.mark.slow
def test_a_push_brings_the_food_down_from_its_pedestal():
    for plan in drawn_by("pedestal"):
        food = next(each for each in plan.items if "Goal" in each.name).positions[0]
        facing = next(each for each in plan.items if "Block" in each.name).rotations[0]
        behind = food.x - 4 * np.sin(np.radians(facing)), 0, food.z - 4 * np.cos(np.radians(facing))
        worlds = history(replace(plan, items=[*plan.items, item("Agent", behind, rotation=facing)]), [FORWARD] * 100)[0]
        parts = jax.tree.map(itemgetter(-1), worlds.scenery.parts)
        heights = parts.y[parts.trait("is_goal")]
        assert worlds.has_passed[-1] or heights.max() < 1.1


def test_only_the_larger_heap_is_a_pass():
    for plan in drawn_by("more_or_fewer", 50):
        agent = next(each for each in plan.items if each.name == "Agent")
        turn, heaps = np.radians(agent.rotations[0]), {True: 0, False: 0}
        for food in (each for each in plan.items if each.name == "GoodGoalMulti"):
            x, z = food.positions[0].x - 20, food.positions[0].z - 20
            heaps[bool(x * np.cos(turn) > z * np.sin(turn))] += food.sizes[0].x
        assert min(heaps.values()) <= plan.pass_mark == max(heaps.values()) - 1


def test_sparing_work_gives_what_a_branch_would():
    def shifted(value, factor, offset):
        return {"moves": value["moves"] * factor + offset, "stays": value["stays"]}

    def spared(needed, value, factor):
        return sparingly(needed, shifted, value, factor, jnp.float32(1))

    needed, values = np.array([True, False, True]), {"moves": jnp.arange(6.0).reshape(3, 2), "stays": jnp.arange(3)}
    batch = jax.vmap(spared)(needed, values, jnp.array([2.0, 3, 4]))
    assert batch["moves"].tolist() == [[1, 3], [2, 3], [17, 21]] and batch["stays"].tolist() == [0, 1, 2]
    assert spared(jnp.bool_(True), {"moves": jnp.float32(3), "stays": jnp.int32(5)}, 2.0) == {"moves": 7, "stays": 5}
