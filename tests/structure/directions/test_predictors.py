import numpy as np
import pytest
from scipy import signal

from sktree import DirectedLTITree, LTITreeSimulator
from tests.helpers import (
    FAMILIES,
)


@pytest.mark.parametrize("filters", [*FAMILIES, {(0, 1): ([0, 1, *[0] * 150, -0.6], [1])}])
@pytest.mark.parametrize("integrate", [False, True])
def test_filters_converge(filters, integrate):
    network = LTITreeSimulator(
        4 if isinstance(filters, str) else 2, filters=filters, random_state=0
    )
    X, units = network.sample(60_000), 10.0 ** np.arange(network.n_nodes)
    tree = DirectedLTITree().fit((X.cumsum(axis=0) if integrate else X) * units)
    for (parent, child), true in network.filters.items():
        found, true = (signal.freqz(*f)[1] for f in (tree.filters_[parent, child], true))
        assert np.linalg.norm(found * units[parent] / units[child] - true) < 0.07 * np.linalg.norm(
            true
        )
    assert LTITreeSimulator(filters=tree.filters_).n_nodes == network.n_nodes
