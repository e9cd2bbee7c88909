"""A stored run keeps the recipe that it began with, whatever the presets have become."""

import tomllib

import pytest

from jaxcade import envs
from jaxcade.experiments.algorithms import settings_class
from jaxcade.experiments.run.config import read_config, split_settings
from jaxcade.experiments.run.migrations import upgraded
from tests.released.states import DATA

pytestmark = pytest.mark.brief
OFF = {
    **dict.fromkeys(("scale_rewards", "separate_value", "batch_norm", "whole_games", "action_values"), False),
    **{"lora_rank": 8, "context_tokens": 1024, "reply_tokens": 32, "history": True},
    **{"by_rank": True, "hindsight_goals": 0},
    **{"hold_steps": 1, "hold_power": 1, "hold_fading_steps": 0, "critic_batches": 1, "weight_averaging": 0},
}


@pytest.mark.parametrize("path", sorted(DATA.glob("configs-v2/*.toml")), ids=lambda path: path.stem)
def test_a_config_of_version_2_keeps_its_settings_and_gets_the_later_ones_switched_off(path):
    run, changes = split_settings(read_config(path), path)
    if run.env.startswith("pgx:"):
        pytest.importorskip("pgx")
    settings = settings_class(run.algorithm).preset("fast", envs.make(run.env).spec, **changes)
    found = {name: value for name, value in settings.values().items() if value is not None}
    expected = OFF | tomllib.loads(path.read_text())
    assert found == {name: expected[name] for name in found}


def test_a_run_from_before_text_and_action_values_goes_on_without_them():
    stored = {"algorithm": "league", "pool_size": 24}
    assert upgraded(stored, 3) == stored | {"text": False, "action_values": False}


def test_an_xland_room_keeps_its_empty_ruleset():
    stored = {"env": "xminigrid:XLand-MiniGrid-R1-9x9", "env_args": ["view_size=5"]}
    assert upgraded(stored, 2)["env_args"] == ["ruleset={}", "view_size=5"] and upgraded(stored, 4) == stored
