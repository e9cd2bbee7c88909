"""The manual's table of what each learner supports is true, cell by cell."""

from itertools import cycle

import jax
import numpy as np
import pytest

import jaxcade
from jaxcade import envs
from jaxcade.envs.multi.players import RandomPlayer
from jaxcade.experiments.algorithms import ALGORITHMS, learner_class
from jaxcade.networks.layers.torsos import TORSOS
from tests.any_actions import ACTIONS, game_for
from tests.every_learner import OFFLINE, record
from tests.manual import ROOT

pytestmark = pytest.mark.brief
SMALL = {"hidden_units": 4, "warmup_steps": 8, "rollout_steps": 4, "batch_size": 8, "epochs": 1, "population": 8}
SMALL |= {"sequence_steps": 2, "burn_in_steps": 0, "replay_capacity": 512, "group_size": 2, "pool_size": 2}


def read_table():
    text = (ROOT / "docs/learners/index.md").read_text("utf-8").partition("<!-- support -->")[2]
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines() if "|" in line)
    return {row[0].split("`")[1]: dict(zip(headings[1:], map(bool, row[1:]), strict=True)) for row in rows}


TABLE = read_table()


def kind_of(column):
    return "actions" if column in ACTIONS else "torso" if column in TORSOS else "loop"


def runs_that_cover(name):
    """Each run tries a cell of each kind. One is not exhaustive, and that is another for the next learner."""
    kinds = {}
    for column in filter(TABLE[name].get, TABLE[name]):
        kinds.setdefault(kind_of(column), []).append(column)
    count = max(map(len, kinds.values()))
    usual = list(TABLE).index(name) % count
    return [
        pytest.param(
            name,
            dict(zip(kinds, run, strict=True)),
            id="-".join([name, *run]),
            marks=() if index == usual else pytest.mark.exhaustive,
        )
        for index, *run in zip(range(count), *map(cycle, kinds.values()), strict=False)
    ]


def train(name, folder, actions="index", **cell):
    learner, arguments = learner_class(name), {"actions": actions}
    settings = {key: value for key, value in SMALL.items() if key in learner.settings_class.declared()}
    if name in OFFLINE:
        record(folder / "data", envs.make(game_for(learner), 2, env_args=arguments), RandomPlayer(0), 8)
        settings["dataset"] = folder / "data"
    settings |= {"workers": 1} if cell.get("loop") == "async" else {}
    limits = {"steps": 256, "num_envs": 8, "eval_episodes": 2, "out": folder / "run"}
    return jaxcade.train(name, game_for(learner), env_args=arguments, **limits, **settings | cell)


def test_the_table_has_every_learner_and_torso():
    assert TABLE.keys() == ALGORITHMS.keys() and all(row.keys() > {*ACTIONS, *TORSOS} for row in TABLE.values())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "cell"), [run for name in TABLE for run in runs_that_cover(name)])
def test_a_cell_that_says_yes_trains_and_saves(name, cell, tmp_path):
    run = train(name, tmp_path, **cell)
    assert run.reason == "steps" and run.learner.metrics()["updates"] > 0
    assert all(np.isfinite(each).all() for each in jax.tree.leaves(run.learner.cnn.get_parameters()))
    assert jaxcade.load(run).spec.id == game_for(learner_class(name))


@pytest.mark.parametrize("name", TABLE)
def test_every_other_cell_is_refused(name, tmp_path):
    reasons = {"actions": "can play it", "torso": "torso", "loop": "loop"}
    for column in (column for column, yes in TABLE[name].items() if not yes):
        with pytest.raises(ValueError, match=reasons[kind_of(column)]):
            train(name, tmp_path / column, **{kind_of(column): column})
