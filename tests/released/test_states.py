"""The run folders that the first release stored open whole."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from jaxcade import resume
from jaxcade.handlers import StateFolder
from tests.released import states

RELEASED = json.loads(states.RECORD.read_text())
# That release paid the square of an RND error over 10 times the mean. The same error now counts plainly, over 30 times.
RND = RELEASED["run-v1-rnd"]
RND |= {name: RND[name] ** 0.5 / 3 for name in RND if name.startswith("novelty.") and RND[name] < 1}
pytestmark = pytest.mark.brief


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_holds(found, released):
    near = {name: pytest.approx(each, 1e-3, 1e-7) if type(each) is float else each for name, each in released.items()}
    assert {name: found.get(name, "missing") for name in released} == near


@pytest.mark.parametrize("name", sorted(path.name for path in states.DATA.glob("run-v1*")))
def test_a_stored_run_holds_all_that_it_held(name):
    assert_holds(states.facts(states.opened(name)), RELEASED[name])


@pytest.mark.parametrize(("name", "steps"), states.NEXT_STOPS.items())
def test_a_stored_run_finishes_what_it_had_begun(name, steps):
    assert_holds(states.progress(states.opened(name, steps)), RELEASED[f"{name} at {steps}"])


@pytest.mark.parametrize("name", ["run-v1-dqn-warm-up", "run-v1-a3c-warm-up"])
def test_a_warm_up_goes_on_from_the_frames_that_it_had_seen(name):
    calibration = states.opened(name).state.calibration
    assert (
        calibration.is_on and calibration.seen >= 58 and (calibration.extents[0][1] < calibration.extents[0][2]).all()
    )
    learner = states.opened(name, 140)
    assert learner.metrics()["updates"] and not learner.cnn.needs_calibration


def stored_and_restored(name):
    """What the first release saved of a run, and the run as it is now."""
    states.opened(name)
    stored = {}
    with StateFolder(f"{name}/state") as folder:
        folder.restore(
            **{
                part: SimpleNamespace(set_state=lambda state, part=part: stored.update({part: state}))
                for part in ("learner", "loop")
            }
        )
    return stored, resume(name)._training


def test_a_replay_on_the_device_keeps_every_entry():
    stored, training = stored_and_restored("run-v1-dqn-wrapped")
    ring = training.loop.get_state()["play"]["replay"]["store"]
    start = next(index for index, each in enumerate(stored["loop"]["play"]) if each.shape == ring["frames"].shape)
    old = dict(zip(ring, stored["loop"]["play"][start:], strict=False))
    for each in old, ring:  # the age at the head is no entry's yet
        each["age"] = np.where(np.arange(each["age"].shape[1]) == each["heads"][:, None], 0, each["age"])
    np.testing.assert_equal(ring, old)
    assert (ring["filled"] == ring["age"].shape[1]).all() and not ring["has_outcome"].all()


@pytest.mark.parametrize("name", ["run-v1-es", "run-v1-ga", "run-v1-es-compiled"])
def test_open_generations_keep_their_members_and_scores(name):
    stored, training = stored_and_restored(name)
    population, old = training.learner.state.population, stored["learner"]["generations"]["open"]
    if play := stored["loop"].get("play"):
        start = next(index for index, each in enumerate(play) if each.shape == population.members.shape)
        old = dict(enumerate(zip(play[start], play[start + 1], strict=True)))
    assert old
    for place, number in enumerate(sorted(old)):
        np.testing.assert_equal(
            (np.asarray(population.members[place]), np.asarray(population.scores[place])), tuple(old[number])
        )
