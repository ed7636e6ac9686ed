import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from tests.helpers import pairs


def with_gaps(X, share):
    return np.where(np.random.default_rng(0).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("filters", ["fir", "lowpass"])
def test_gaps_do_not_cap_strong_edges(Tree, filters):
    network = LTITreeSimulator(12, filters=filters, snr=100, random_state=0)
    train, test = network.sample(8192).reshape(2, 4096, 12)
    complete, tree = Tree().fit(train), Tree().fit(with_gaps(train, 0.05))
    assert pairs(tree.edges_) == pairs(network.edges)
    rates = [np.sort(fit.edge_table().iloc[:, 2]) for fit in (tree, complete)]
    assert_allclose(*rates, rtol=0.1)
    assert tree.score(with_gaps(test, 0.05)) == pytest.approx(complete.score(test), rel=0.1)


def test_fills_are_the_same_on_a_cluster():
    X = with_gaps(LTITreeSimulator(5, snr=100, random_state=0).sample(60_000), 0.02)
    local, lazy = (ChowLiuSpectralTree(256).fit(Y) for Y in (X, da.from_array(X, (25_000, 2))))
    assert_allclose(lazy.mi_rates_, local.mi_rates_, atol=1e-6)
