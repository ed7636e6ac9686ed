import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sktree import ChowLiuSpectralTree


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_a_dead_column_is_left_out(Tree, frame, value):
    clean = Tree().fit(frame)
    frame.insert(0, "dead", value)
    with pytest.warns(UserWarning, match="constant or empty: 'dead'") as caught:
        tree = Tree().fit(frame)
    assert caught[0].filename == __file__
    assert_array_equal(tree.edges_, clean.edges_ + 1)
    assert tree.to_networkx().degree["dead"] == 0
    assert tree.score(frame) == pytest.approx(clean.score(frame.iloc[:, 1:]))
    if Tree is ChowLiuSpectralTree:
        assert not tree.mi_rates_[0].any()


@pytest.mark.parametrize("alpha", [None, 0.05])
def test_one_live_column_has_no_edges(Tree, X, alpha):
    X = X[:, :2] * [1, 0]
    with pytest.warns(UserWarning, match="constant or empty: 1"):
        tree = Tree(alpha=alpha).fit(X)
    assert tree.edges_.shape == (0, 2)
    assert tree.edge_table().empty
    assert tree.score(X) == 0
