"""Against recordings of the real player."""

import csv

import imageio.v3 as imageio
import jax
import numpy as np
import pytest

from jaxcade.envs.arena import ArenaConfig, rays
from jaxcade.envs.arena.camera import photograph
from jaxcade.envs.arena.kinds import TAGS, index_of
from tests.arenas import FORWARD, IDLE, SHARED, history, needs_shared

pytestmark = [pytest.mark.slow, needs_shared, pytest.mark.brief]
TRACES = "goal_ahead", "long_run", "overlapping_zones"
EMPTY = "DataZone_zoneVisibility"
UNSETTLED = "HollowBox", "RipenGoal", "ShrinkGoal"
"""The player's frames show these in the air or half in the floor."""
ROUGH = {"DecayGoal": 0.75, "SpawnerTree": 0.55, "SpawnerButton": 0.3}
FRAMES = [
    file.stem
    for file in sorted(SHARED.glob("traces/frames/*.png"))
    if index_of(file.stem.removesuffix("_colors")) and file.stem not in UNSETTLED
]


def replayed(name):
    """Each row after the first shows the world after the tick before it."""
    with (SHARED / f"traces/ticks/{name}.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["Episode"] == "1"]
    arena = ArenaConfig(SHARED / f"traces/ticks/{name}.yaml").arenas[0]
    return arena, rows[1:], history(arena, [IDLE] + [FORWARD] * 40, "current")[0]


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_followed_to_the_goal(name):
    arena, rows, worlds = replayed(name)
    assert worlds.terminated[-1] and len(worlds.score) == len(rows) + 1
    positions = [[float(row[f"{axis}Position"]) for axis in "XYZ"] for row in rows]
    assert np.linalg.norm(worlds.agent.position[:-1] - positions, axis=1).max() < 0.15
    assert worlds.score[:-1] == pytest.approx([float(row["Reward"]) for row in rows], abs=1e-6)
    assert np.asarray(worlds.health[:-1]) == pytest.approx([float(row["Health"]) for row in rows], abs=1e-3)
    assert worlds.score[-1] == pytest.approx(1 - len(worlds.score) / (5 * arena.t))


def test_rays_meet_what_the_players_did():
    _, rows, worlds = replayed("goal_ahead")
    world = jax.tree.map(lambda part: part[0], worlds)
    seen = np.asarray(rays.cast(world.scenery.parts, world.agent.position, rays.angles(4, 30)))
    distances, tags = zip(*(ray.split(":") for ray in rows[0]["CombinedRaycastData"].split(";")), strict=True)
    assert seen[:, -1] == pytest.approx(np.array(distances, float), abs=1e-4)
    assert [TAGS[ray.argmax()] for ray in seen] == [{"goodGoal": "green", "arena": "fence"}[tag] for tag in tags]


def pictures(name):
    """Ours and the player's."""
    worlds, _ = history(ArenaConfig(SHARED / f"traces/frames/{name}.yaml").arenas[0], [IDLE], "current")
    world = jax.tree.map(lambda part: part[-1], worlds)
    ours = jax.jit(photograph, static_argnums=4)(world.scenery.parts, world.agent.position, world.heading, True, 512)
    return np.array([ours, imageio.imread(SHARED / f"traces/frames/{name}.png")], int)


@pytest.mark.parametrize("name", FRAMES)
def test_silhouettes_overlap_the_players(name):
    ours, theirs = abs(pictures(name) - pictures(EMPTY)).max(-1) > 2
    assert (ours & theirs).sum() / (ours | theirs).sum() >= ROUGH.get(name, 0.8)


def test_the_empty_arena_has_the_players_colours():
    assert np.abs(np.subtract(*pictures(EMPTY))).mean() < 8
