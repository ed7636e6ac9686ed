import numpy as np
import pytest

from sktree import ChowLiuSpectralTree
from tests.helpers import (
    same,
)


@pytest.mark.parametrize("rows", [slice(5000, None), slice(2000, 2500), slice(300)])
def test_a_stall_is_as_missing_rows(Tree, X, rows):
    blank = X.copy()
    X[rows], blank[rows] = X[rows][0], np.nan
    with pytest.warns(UserWarning, match=f"constant over {len(X[rows])} of 6000 rows"):
        same(Tree, X, blank)


def test_quiet_spells_between_events_are_no_stall():
    events = (np.random.default_rng(0).random((6000, 3)) < 0.003) * 1.0
    events[3:, 1] = events[:-3, 0] + events[3:, 1]
    assert ChowLiuSpectralTree().fit(events).edges_[0].tolist() == [0, 1]
