import jax
import numpy as np
import pytest

from jaxcade.envs.arena import RGB, rays
from jaxcade.envs.arena.camera import photograph
from jaxcade.envs.arena.kinds import TAGS
from tests.arenas import item, plan, spawned

pytestmark = pytest.mark.brief
GREEN = 188, 224, 138
_photograph = jax.jit(photograph, static_argnums=4)


def picture(*items, lit=True, **where):
    world = spawned(plan(*items, **where))
    return np.array(_photograph(world.scenery.parts, world.agent.position, world.heading, lit, 85), int)


def shows_green(*items, **where):
    return (abs(picture(*items, **where) - GREEN).max(-1) < 4).any()


def test_a_wall_hides_food_and_glass_only_tints_it():
    food = item("GoodGoal", (20, 0, 15), (3, 3, 3))
    assert shows_green(food) and not shows_green(food, item("Wall", (20, 0, 10), (8, 4, 1)))
    glass = item("WallTransparent", (20, 0, 10), (8, 4, 1))
    assert picture(food, glass)[40, 42] == pytest.approx(np.mean([GREEN, (180, 200, 230)], 0), abs=4)


def test_a_zone_shows_through_glass():
    glass, zone = item("WallTransparent", (20, 0, 6), (8, 4, 0.1)), item("DeathZone", (20, 0, 9), (8, 0, 4))
    assert picture(glass, zone)[46, 42, 1] < picture(glass)[46, 42, 1] - 20


def test_a_roof_shows_the_food_on_it_and_hides_the_food_under_it():
    roof = item("Wall", (20, 2, 10), (20, 0.2, 18))
    assert shows_green(roof, item("GoodGoal", (20, 2.2, 10)), agent=(20, 2.2, 5))
    assert not shows_green(roof, item("GoodGoal", (20, 0, 10)), agent=(20, 2.2, 5))


def test_food_is_seen_through_a_tunnel_and_not_across_it():
    food = item("GoodGoal", (20, 0, 20))
    assert [shows_green(food, item("CylinderTunnel", (20, 0, 12), (4, 4, 6), turn)) for turn in (0, 90)] == [1, 0]


def test_what_is_to_the_right_is_on_the_right_in_its_own_colour():
    wall = item("Wall", (26, 0, 15), (3, 3, 3))
    wall.colors = [RGB(255, 0, 0)]
    columns = np.nonzero(picture(wall)[..., 1] < 10)[1]
    assert len(columns) > 50 and columns.min() > 50


def test_a_blackout_is_black():
    assert picture(lit=False).max() == 0


@pytest.mark.parametrize(
    ("ahead", "tag", "distance"),
    [
        (item("Wall", (20, 0, 10), (2, 2, 2)), "wall", 3.5),
        (item("Wall", (20, 1.2, 10), (2, 2, 2)), "fence", 34.5),
        (item("Ramp", (20, 0, 12), (4, 1, 4), 180), "ramp", 5.15),
        (item("Cardbox1", (20, 0, 10), (2, 2, 2)), "block", 3.5),
        (item("BadGoal", (20, 0, 10)), "red", 4),
        (item("GoodGoalMulti", (20, 0, 2)), "fence", 34.5),
        (item("HotZone", (20, 0, 10), (2, 0, 2)), "hot", 3.5),
        (item("DataZone", (20, 0, 10)), "fence", 34.5),
    ],
)
def test_a_ray_names_what_it_meets(ahead, tag, distance):
    world = spawned(plan(ahead))
    (ray,) = np.array(jax.jit(rays.cast)(world.scenery.parts, world.agent.position, np.zeros(1)))
    assert TAGS[ray[:-1].argmax()] == tag and ray[-1] * rays.LENGTH == pytest.approx(distance, abs=0.02)
