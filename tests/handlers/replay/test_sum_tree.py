import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers.replay.sum_tree import SumTree


def tree_of(priorities):
    tree = SumTree(len(priorities))
    tree.set(np.arange(len(priorities)), priorities)
    return tree


@given(st.sampled_from([1, 2, 31, 32, 33, 1024, 1500]), st.integers(0, 1000))
def test_after_any_updates_the_sums_hold_and_no_empty_slot_is_found(capacity, seed):
    rng, tree, plain = np.random.default_rng(seed), SumTree(capacity), np.zeros(capacity)
    for _ in range(20):
        slots = rng.integers(capacity, size=8)
        plain[slots] = priorities = 10 ** rng.uniform(-9, 9, 8) * rng.integers(2, size=8)
        tree.set(slots, priorities)
    assert tree.total == pytest.approx(plain.sum(), rel=1e-12)
    assert tree.get_size() == np.count_nonzero(plain)
    if tree.total:
        assert plain[tree.find(np.array([0, tree.total, *plain.cumsum(), *rng.uniform(0, tree.total, 50)]))].all()


@given(st.lists(st.integers(0, 4), min_size=1, max_size=100).filter(any))
def test_each_slot_owns_as_much_mass_as_its_priority(priorities):
    found = tree_of(priorities).find(np.arange(sum(priorities), dtype=float))
    assert found.tolist() == np.repeat(np.arange(len(priorities)), priorities).tolist()


def test_the_ranking_puts_the_latest_of_equals_first_and_survives_a_move():
    tree = tree_of([2, 0, 1, 1, np.inf])
    tree.set(np.array([2]), 1)
    assert tree.ranked(3).tolist() == [4, 0, 2]
    assert tree.ranked(9).tolist() == [4, 0, 2, 3]
    assert tree.moved(np.array([0, 2, 3]), 3).ranked(3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("priorities", [[0], [np.inf, 1, 2]])
def test_without_a_display_the_plot_goes_to_a_file(priorities, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.pyplot.get_backend", lambda: "agg")
    tree_of(priorities).plot()
    assert (tmp_path / "priorities.png").read_bytes().startswith(b"\x89PNG")
    assert "priorities.png" in capsys.readouterr().err


def test_a_copy_keeps_its_own_sums():
    tree = tree_of([1, 2])
    twin = copy.deepcopy(tree)
    twin.set(np.array([0]), 5)
    assert (tree.total, twin.total) == (3, 7)
