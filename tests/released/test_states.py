"""The run folders that the first release stored open whole."""

import json

import pytest

from tests.released import states

RELEASED = json.loads(states.RECORD.read_text())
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
