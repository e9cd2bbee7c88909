import numpy as np
import pytest

from jaxcade.envs.arena import ArenaPlan, Item, Vector3
from jaxcade.envs.arena.kinds import KINDS
from jaxcade.envs.arena.parts import overlap
from tests.arenas import FORWARD, IDLE, history, item, plan, spawned

pytestmark = pytest.mark.brief


def outcome(arena, actions, time_rule="2019"):
    worlds, _ = history(arena, actions, time_rule)
    ending = "ended" if worlds.terminated[-1] else "timed out" if worlds.truncated[-1] else "goes on"
    return ending, pytest.approx(worlds.score[-1], abs=1e-4), -(-len(worlds.score) // 3)


@pytest.mark.parametrize(("time_rule", "steps"), [("2019", 250), ("current", 417)])
def test_an_idle_episode_totals_minus_one(time_rule, steps):
    assert outcome(plan(t=250), [IDLE] * 500, time_rule) == ("timed out", -1, steps)


def test_an_unsaid_time_limit_depends_on_the_rule():
    assert [spawned(ArenaPlan(), time_rule=rule).t for rule in ("2019", "current")] == [1000, 0]


@pytest.mark.parametrize(
    ("names", "ending", "score"),
    [
        (["GoodGoal", "GoodGoal"], "ended", 2),
        (["BadGoal", "GoodGoal"], "ended", -2),
        (["DeathZone", "GoodGoal"], "ended", -1),
        (["GoodGoalMulti", "GoodGoalMulti"], "ended", 4),
        (["GoodGoalMulti", "GoodGoalMulti", "BadGoal"], "ended", 4),
        (["GoodGoalMulti", "GoodGoal"], "ended", 4),
        (["DataZone"], "goes on", 0),
    ],
)
def test_what_lies_ahead_pays_and_ends(names, ending, score):
    ahead = [item(name, (20, 0, 10 + 6 * index), (2, 2, 2)) for index, name in enumerate(names)]
    assert outcome(plan(*ahead), [FORWARD] * 40)[:2] == (ending, score)


def test_a_zone_is_safe_from_a_bridge_above_it():
    zone, bridge = item("DeathZone", (20, 0, 20), (10, 0, 10)), item("Wall", (20, 0, 20), (2, 0.5, 36))
    assert outcome(plan(zone, bridge, agent=(20, 0.5, 5)), [FORWARD] * 40)[0] == "goes on"


def test_a_hot_zone_adds_ten_time_costs_and_uses_up_health():
    hot = plan(item("HotZone", (20, 0, 5), (4, 0, 4)), t=110)
    assert outcome(hot, [IDLE] * 200) == ("timed out", -11, 110)
    assert outcome(hot, [IDLE] * 200, "current") == ("timed out", -1, 17)


def test_yellow_food_buys_time_up_to_full_health():
    meal = plan(item("GoodGoalMulti", (20, 0, 30)), item("GoodGoal", (5, 0, 5)), t=60)
    worlds, _ = history(meal, [FORWARD] * 200, "current")
    eaten = worlds.score.argmax()
    assert eaten > 60 and len(worlds.score) - eaten == pytest.approx(300, abs=1)


@pytest.mark.parametrize(
    ("blackouts", "time_rule", "lights"),
    [
        ([2, 4, 7], "2019", "1100111000"),
        ([0, 3], "2019", "0001111111"),
        ([-3], "2019", "1110001110"),
        ([-3], "current", "1111100000"),
    ],
)
def test_blackouts_toggle_the_lights(blackouts, time_rule, lights):
    lit = history(plan(blackouts=blackouts), [IDLE] * 10, time_rule, physics="simple")[1][::3]
    assert "".join(map(str, lit * 1)) == lights


def test_the_current_players_lights_fade_in_a_quarter_of_a_second():
    lights = history(plan(blackouts=[2, 10]), [IDLE] * 16)[1]
    assert lights[[4, 5, 10, 18, 29, 34, 42]] == pytest.approx([1, 1, 0.6, 0, 0, 0.4, 1])


def names_in(world):
    return [KINDS[kind].name for kind in world.scenery.parts.kind if kind]


@pytest.mark.parametrize("seed", range(20))
def test_random_objects_are_inside_the_arena_apart_and_within_their_sizes(seed):
    items = [Item(name, rotations=[-1] * 2) for name in ("LightBlock", "Ramp", "UBlock", "GoodGoal")]
    parts = spawned(plan(*items) if seed % 2 else ArenaPlan(items=items), seed).scenery.parts
    parts = parts.pick(np.flatnonzero(parts.kind))
    for centre, reach in (parts.x, parts.reach(1, 0)), (parts.z, parts.reach(0, 1)):
        assert (abs(centre - 20) + reach <= 20.001).all()
    hit = overlap(parts, parts)
    meets = (hit.across > 1e-3) & (hit.sunk > 1e-3) & (hit.risen > 1e-3) & (parts.owner[:, None] != parts.owner)
    assert not meets.any() and parts.radius.max() <= 2.5 and parts.kind[0] == 1


def test_spawns_spread_evenly_and_repeat_with_their_seed():
    places = np.array([spawned(ArenaPlan(), seed).agent.position[::2] for seed in [*range(400), 0]])
    counts = np.histogram2d(*places.T, bins=2, range=[[0, 40]] * 2)[0]
    assert counts.min() > 75 and (places[0] == places[-1]).all()


def test_the_longest_list_counts_and_sizes_are_clamped():
    goals = Item("GoodGoal", [Vector3(5, 0, 5)], sizes=[Vector3(9, 9, 9), Vector3(0.1, 1, 1), Vector3(2, -1, -1)])
    assert spawned(plan(goals)).scenery.parts.radius[1:5].tolist() == [2.5, 0.25, 1, 0]


def test_an_object_with_no_free_place_is_left_out_but_zones_may_overlap():
    same = [item(name, (10, 0, 10), (3, 3, 3)) for name in ("Wall", "GoodGoal", "HotZone")]
    assert names_in(spawned(plan(*same))) == ["Agent", "Wall", "HotZone"]


def test_a_random_agent_keeps_out_of_a_death_zone():
    arena = ArenaPlan(items=[item("DeathZone", (20, 0, 18), (40, 0, 36))])
    assert min(spawned(arena, seed).agent.position[2] for seed in range(20)) > 36.4
