import numpy as np
import pytest

from tests.arenas import BACK, FORWARD, IDLE, LEFT, RIGHT, history, item, path, plan

pytestmark = pytest.mark.brief


def test_turning_is_six_degrees_a_step_and_right_is_clockwise():
    run = path(plan(), [FORWARD] * 10)[-1, 2] - 5
    assert path(plan(), [RIGHT] * 15 + [FORWARD] * 10)[-1] == pytest.approx([20 + run, 0.5, 5], abs=1e-3)
    assert path(plan(), [LEFT] * 15 + [FORWARD] * 10)[-1] == pytest.approx([20 - run, 0.5, 5], abs=1e-3)
    assert path(plan(), [BACK] * 5)[-1, 2] < 4


def test_a_turn_skids_and_letting_go_brakes():
    worlds, _ = history(plan(), [FORWARD] * 10 + [RIGHT] * 2 + [IDLE] * 10)
    speeds = worlds.agent.velocity[:, 2]
    assert speeds[35] > 4 and worlds.agent.velocity[35, 0] == 0 and speeds[-1] == 0


@pytest.mark.parametrize("start", np.linspace(0.6, 1.1, 6))
@pytest.mark.parametrize("name", ["Wall", "WallTransparent"])
def test_the_thinnest_wall_holds_at_top_speed(name, start):
    diagonal = plan(item(name, (36, 0, 36), (10, 2, 0.1), 45), agent=(start, 0, start), facing=45)
    worlds, _ = history(diagonal, [FORWARD] * 60)
    assert np.linalg.norm(worlds.agent.velocity, axis=1).max() > 26
    assert worlds.agent.position[:, [0, 2]].mean(1).max() == pytest.approx(36 - 0.55 / 2**0.5, abs=0.03)


def test_the_fence_holds_and_the_agent_slides_along_it():
    positions = path(plan(facing=70), [FORWARD] * 100 + [LEFT] * 8 + [FORWARD] * 60)
    assert positions[:, [0, 2]].max() <= 39.5 and positions[-1] == pytest.approx([39.5, 0.5, 39.5], abs=0.01)


@pytest.mark.parametrize(("gap", "passes"), [(0.8, False), (1.2, True)])
def test_only_a_gap_wider_than_the_agent_lets_it_through(gap, passes):
    posts = [item("Wall", (20 + side * (gap / 2 + 2), 0, 30), (4, 2, 0.2)) for side in (-1, 1)]
    assert (path(plan(*posts), [FORWARD] * 50)[-1, 2] > 30) == passes


def test_a_narrowing_corner_holds_and_lets_go():
    walls = [item("Wall", (20 + side * 1.3, 0, 30), (0.1, 2, 14), -side * 10 % 360) for side in (-1, 1)]
    positions = path(plan(*walls), [FORWARD] * 50 + [BACK] * 20)
    assert 33 < positions[:, 2].max() < 35 and positions[-1, 2] < 25


def test_a_ramp_is_climbed_to_a_platform_and_its_food():
    stage = item("Ramp", (20, 0, 12), (4, 2, 6), 180), item("Wall", (20, 0, 25), (4, 2, 20))
    worlds, _ = history(plan(*stage, item("GoodGoal", (20, 2, 33))), [FORWARD, IDLE] * 100)
    assert worlds.terminated[-1] and worlds.score[-1] == 1
    assert worlds.agent.position[-1, 1] == pytest.approx(2.5, abs=0.01)


def test_the_high_end_of_a_ramp_is_a_wall():
    assert path(plan(item("Ramp", (20, 0, 12), (4, 2, 6))), [FORWARD] * 30)[-1] == pytest.approx([20, 0.5, 8.5], 0.01)


@pytest.mark.parametrize("name", ["CylinderTunnel", "CylinderTunnelTransparent"])
def test_the_smallest_tunnel_is_passed_lengthwise_only(name):
    assert path(plan(item(name, (20, 0, 12), (2.5, 2.5, 8))), [FORWARD] * 25)[-1, 2] > 20
    assert path(plan(item(name, (20, 0, 12), (6, 8, 8), 90)), [FORWARD] * 25)[:, 2].max() < 9


def test_a_platform_is_driven_over_its_seam_and_fallen_from():
    halves = [item("Wall", (20, 0, z), (4, 3, 10)) for z in (5, 15)]
    positions = path(plan(*halves, agent=(20, 3, 2)), [FORWARD] * 60)
    on_top = positions[:, 2] < 20
    assert positions[on_top, 1] == pytest.approx(3.5, abs=0.02) and positions[-1, 1] == pytest.approx(0.5)


def test_there_is_no_thrust_in_the_air():
    positions = path(plan(agent=(20, 5, 5)), [FORWARD] * 30)
    assert (positions[positions[:, 1] > 0.6, 2] == 5).all() and positions[-1, 2] > 6


def pushed(name, *others, size=(2, 1, 2), steps=40):
    worlds, _ = history(plan(item(name, (20, 0, 8), size), *others), [FORWARD] * steps)
    return worlds.scenery.parts.z[-1, 1:] - worlds.scenery.parts.z[0, 1:], worlds.agent.position[-1]


def test_blocks_are_pushed_the_heavy_one_less_and_walls_not_at_all():
    light, heavy, wall = (pushed(name)[0][0] for name in ("Cardbox1", "Cardbox2", "Wall"))
    assert light > 1.3 * heavy > 4 and wall == 0


@pytest.mark.parametrize(("name", "parts"), [("UObject", 3), ("LObject", 2), ("LObject2", 2)])
def test_a_letter_is_pushed_in_one_piece(name, parts):
    moves = pushed(name, size=(2, 1, 4))[0][:parts]
    assert moves == pytest.approx(moves[0], abs=1e-3) and moves[0] > 5


def test_a_block_pushes_a_block_and_a_goal_and_stops_at_a_wall():
    second, wall = item("HeavyBlock", (20, 0, 11), (2, 1, 2)), item("Wall", (20, 0, 16), (6, 2, 0.1))
    moves, agent = pushed("LightBlock", second, wall, steps=120)
    assert moves[:3] == pytest.approx([4.95, 3.95, 0], abs=0.1) and agent[2] == pytest.approx(11.45, abs=0.15)
    assert pushed("LightBlock", item("GoodGoal", (20, 0, 12)))[0][1] > 3


def test_a_block_stops_at_the_fence():
    assert pushed("LightBlock", steps=200)[0][0] == pytest.approx(31, abs=0.01)


def test_what_is_placed_in_the_air_lands_in_a_stack_and_comes_to_rest():
    stack = [item(name, (10, y, 10), (2, 1, 2)) for name, y in (("Wall", 1), ("LightBlock", 3), ("GoodGoal", 5))]
    worlds, _ = history(plan(*stack), [IDLE] * 60)
    assert worlds.scenery.parts.y[-1, 1:4] == pytest.approx([0, 1, 3], abs=0.01)
    assert not worlds.scenery.goals_move[-1].any() and not worlds.scenery.solids_move[-1].any()


def test_food_falls_when_its_stand_is_pushed_away():
    stand = item("LightBlock", (20, 0, 8), (2, 3, 2)), item("GoodGoal", (20, 3, 8))
    assert history(plan(*stand), [FORWARD] * 50)[0].scenery.parts.y[-1, 2] == pytest.approx(0.5)


def test_a_goal_rolls_down_a_ramp():
    worlds, _ = history(plan(item("Ramp", (10, 0, 10), (4, 2, 6)), item("GoodGoal", (10, 2, 8))), [IDLE] * 80)
    assert worlds.scenery.parts.z[-1, 2] > 16 and worlds.scenery.parts.y[-1, 2] == pytest.approx(0.5)


def test_a_bouncing_goal_keeps_its_speed_between_a_thin_wall_and_the_fence():
    court = item("Wall", (30, 0, 20), (0.1, 2, 10)), item("GoodGoalBounce", (35, 0, 20), (0.5,) * 3, 90)
    scenery = history(plan(*court), [IDLE] * 100)[0].scenery
    x = scenery.parts.x[:, 2]
    assert (x.min(), x.max()) == pytest.approx((30.3, 39.75), abs=0.01)
    assert abs(scenery.velocity[-1, 0, 2]) == pytest.approx(10, 0.01)
