"""Each learner learns Catch as quickly as it did in the first release."""

import json

import numpy as np
import pytest

from tests.released import curves

pytestmark = pytest.mark.slow

RELEASED = json.loads(curves.RECORD.read_text())
RANDOM_PLAY = -5 / 7
MARGIN, MOST_SPREAD = 0.1, 0.2
"""A run may be below the worst released seed by the margin plus the spread of those seeds. Scores are from -1 to 1."""


@pytest.mark.parametrize("case", curves.CASES)
def test_the_area_under_the_curve_is_no_smaller(case):
    released, curve = np.mean(RELEASED[case], axis=1), curves.curve(case, seed=0)
    assert np.mean(curve) >= released.min() - MARGIN - min(np.ptp(released), MOST_SPREAD), (curve, RELEASED[case])
    assert np.mean(curve) > RANDOM_PLAY + 0.35, curve
