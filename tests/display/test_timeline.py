import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sktree import ChowLiuSpectralTree, EdgeTimelineDisplay
from tests.helpers import CHAIN, REWIRED, noise, wired

SWITCHED = wired((CHAIN, 2500), (REWIRED, 1500))
DAYS = pd.date_range("2024", periods=4000, freq="D")


def draw(X):
    display = EdgeTimelineDisplay.from_estimator(ChowLiuSpectralTree(), X)
    display.figure_.canvas.draw()
    return display


def test_changed_edges_come_first_with_their_rates():
    display = draw(pd.DataFrame(SWITCHED, columns=["a", "$b_$", *"cdef"]))
    assert display.edges_[:2] == [("d", "e"), ("$b_$", "e")]
    assert display.ax_.get_yticklabels()[1].get_text() == "$b_$ – e"
    old, new = display.mesh_.get_array()[:2]
    assert old[:4].min() > 2 * new[:4].max()
    assert_allclose(new[-4:].mean(), np.log(1 + 0.64 * 1.64) / 2, atol=0.05)


@pytest.mark.parametrize(
    ("index", "expected", "tolerance"),
    [
        (None, 2500, 40),
        (DAYS.tz_localize("UTC"), DAYS[2500].tz_localize("UTC"), pd.Timedelta(days=40)),
        (DAYS.to_period(), DAYS[2500], pd.Timedelta(days=40)),
        (pd.to_timedelta(np.arange(4000), "ms"), 2.5, 0.04),
        ([f"row {k}" for k in range(4000)], 2500, 40),
        (pd.MultiIndex.from_product([range(4), range(1000)]), 2500, 40),
    ],
)
def test_a_change_is_marked_in_the_terms_of_the_index(index, expected, tolerance):
    (line,) = draw(pd.DataFrame(SWITCHED, index)).lines_
    assert abs(line.get_xdata()[0] - expected) < tolerance


def test_a_steady_network_has_no_mark_and_noise_no_picture():
    assert draw(SWITCHED[:2500]).lines_ == []
    with pytest.raises(ValueError, match="No two channels"):
        draw(noise(2000, 3))
