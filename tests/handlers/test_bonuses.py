import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxcade.handlers.bonuses.base import novelty_of
from jaxcade.handlers.bonuses.counts import CellCounts
from jaxcade.handlers.bonuses.distillation import Distillation
from jaxcade.handlers.bonuses.first_visit import FirstVisit
from jaxcade.networks.keys import key_of


def scene(*dots, size=84, shade=250, background=100):
    """A batch of one frame."""
    frames = np.full((1, size, size), background, np.uint8)
    for row, column in dots:
        frames[0, row, column] = shade
    return frames


class Visitor:
    def __init__(self, bonus, frame):
        self.bonus, self.state = bonus, bonus.init(frame, key_of(0))

    def visit(self, frames):
        valid = np.ones((1, len(jax.tree.leaves(frames)[0])), bool)
        self.state, novelty = novelty_of(self.bonus, self.state, jax.tree.map(lambda x: x[None], frames), valid)
        return novelty[0]


def counts():
    return Visitor(CellCounts(100_000, 21, 16, 0.5), None)


def test_keys_are_the_same_in_every_process_and_release():
    bonus = FirstVisit(100)
    bonus.visit(scene((1, 2), background=0))
    assert list(bonus.table) == [11316557528138001046]
    (bonus := counts()).visit(scene((1, 2)))
    assert all(bonus.state[(key >> 32) * 100_000 >> 32] for key in (6745822494249884549, 18190990117653692502))


@pytest.mark.parametrize(
    "frames",
    [
        np.random.RandomState(0).randn(5, 3).astype("f"),
        np.random.RandomState(0).randint(256, size=(4, 30, 50, 3), dtype=np.uint8),
    ],
)
def test_the_counts_are_the_same_in_compiled_code(frames):
    on_host = counts()
    compiled, novelty = jax.jit(on_host.bonus.visit)(np.zeros_like(on_host.state), frames)
    np.testing.assert_allclose(on_host.visit(frames), novelty, rtol=1e-6)
    np.testing.assert_array_equal(on_host.state, compiled)


def test_a_first_visit_does_not_depend_on_the_order_in_memory():
    vectors, bonus = np.eye(2, 20), FirstVisit(100)
    assert bonus.visit(np.asfortranarray(vectors)).all() and not bonus.visit(vectors).any()


def test_a_first_visit_counts_once_and_the_table_forgets_the_stalest():
    bonus, home = FirstVisit(20), scene(background=0)
    assert bonus.visit(np.concatenate([home, home, scene((0, 0), background=0)])).tolist() == [1, 0, 1]
    for column in range(1, 60):
        assert bonus.visit(np.concatenate([scene((0, column), background=0), home])).tolist() == [1, 0]
        assert len(bonus.table) <= 20


@pytest.mark.parametrize("shade", [0, 250])
def test_a_dot_on_a_lit_background_is_new_in_each_cell_and_fades_with_the_root_of_its_visits(shade):
    bonus = counts()
    assert [bonus.visit(scene((0, 0), shade=shade))[0] for _ in range(4)] == pytest.approx(np.arange(1, 5) ** -0.5)
    assert bonus.visit(scene((1, 1), shade=shade)) == pytest.approx(5**-0.5)
    assert bonus.visit(scene((83, 83), shade=shade)) == 1


def test_familiar_traffic_in_a_new_pattern_is_not_new():
    bonus = counts()
    for _ in range(25):
        bonus.visit(np.concatenate([scene((0, 0)), scene((40, 40))]))
    assert bonus.visit(scene((0, 0), (40, 40))) < 0.2


@given(st.sampled_from([(5,), (3, 50), (85, 23), (30, 30, 3)]), st.sampled_from([np.uint8, np.float32]), st.data())
def test_any_kind_of_observation_shows_any_change_and_is_left_as_it_was(shape, dtype, data):
    bonus, frames = counts(), np.zeros((2, *shape), dtype)
    frames[1].flat[data.draw(st.integers(0, frames[1].size - 1))] = 1
    frames.flags.writeable = False
    for _ in range(4):
        bonus.visit({"a": frames[:1], "b": np.ones((1, 2))})
    assert bonus.visit({"a": frames, "b": np.ones((2, 2))})[1] == 1


def test_distillation_tires_of_what_it_has_seen_and_not_of_the_rest():
    seen = np.concatenate([scene((0, column), size=6) for column in range(4)])
    bonus = Visitor(Distillation("mlp", 128), seen[0])
    early, *_, late = (bonus.visit(seen.repeat(8, 0)).mean() for _ in range(100))
    assert bonus.visit(scene((5, 5), size=6)) > early > 20 * late
