import numpy as np
import pytest

from sktree import DirectedLTITree, LTITreeSimulator
from tests.helpers import FAMILIES, merging_flows, noise, pairs


@pytest.mark.parametrize("filters", FAMILIES)
def test_few_samples_are_enough(filters):
    networks = [LTITreeSimulator(10, filters=filters, random_state=seed) for seed in range(5)]
    assert (
        sum(pairs(DirectedLTITree().fit(n.sample(200)).edges_) == pairs(n.edges) for n in networks)
        >= 4
    )


def test_merging_flows_keep_their_neighbours():
    tree = DirectedLTITree().fit(merging_flows())
    assert pairs(tree.edges_) == {(0, 2), (1, 2), (2, 4), (3, 4)}
    right = (tree.edges_[:, 0] < tree.edges_[:, 1]).tolist()
    assert (tree.edge_table()["direction_confidence"] > 0.5).tolist() == right


def test_a_link_that_no_short_filter_explains_is_kept():
    # The link from 0 to 1 is spread over 200 lags, and 2 hears 1 clearly and 0 faintly.
    x, y, z = noise(3, 40_000)
    y += 3 * np.convolve(x, noise(201, seed=1) / 14, "same")
    z += y + 0.5 * np.roll(x, 1)
    assert pairs(DirectedLTITree().fit(np.c_[x, y, z]).edges_) == {(0, 1), (1, 2)}
