import numpy as np
import pytest

from sktree import ChowLiuSpectralTree, DirectedLTITree
from tests.helpers import pairs


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "segment_length": [256.5, 256.0, -4, 0, "long", None, True],
        "n_segments": [1, 2.5, "auto", 6001],
        "window": ["nonesuch", "kaiser", None, np.ones(8)],
        "overlap": [1, 0.9999, -0.1, "half", 32],
        "robust": ["yes"],
        "fs": [0, "fast", np.inf],
        "band": [(0.2, 0.2), (0.3, 0.1), (0.1, 0.6), (-1, 0.1), [], "alpha", 0.1, (1e-6, 2e-6)],
        "confounders": ["x9", [8], [1.5], range(7)],
        "coupling": ["partial"],
        "alpha": [0, 1, "5%"],
        "store_rates": [None],
        "n_jobs": [0, 1.5],
        "verbose": [-1],
        "max_lag": [-1, 2.5, "far", 6000],
    }.items(),
)
def test_a_bad_parameter_is_named(frame, name, values):
    Tree = DirectedLTITree if name == "max_lag" else ChowLiuSpectralTree
    for value in values:
        with pytest.raises(ValueError, match=name):
            Tree(**{name: value}).fit(frame)


@pytest.mark.parametrize(("length", "half_width"), [("auto", 3), (256, 8)])
def test_a_window_is_checked_at_the_length_in_use(network, X, length, half_width):
    tree = ChowLiuSpectralTree(length, window=("dpss", half_width)).fit(X)
    assert pairs(tree.edges_) == pairs(network.edges)
    with pytest.raises(ValueError, match="can't be made for segment_length=4"):
        tree.set_params(segment_length=4).fit(X)
