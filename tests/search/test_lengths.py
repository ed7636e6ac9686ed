import pytest
from numpy.testing import assert_allclose

from sktree import ChowLiuSpectralTree


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segment_length": 3001}, "3001 is too long for 6000 rows.*works is 3000"),
        ({"segment_length": 10**12}, "works is 3000"),
        ({"segment_length": 5000, "window": "hann"}, "works is 4000"),
        ({"segment_length": 2500, "confounders": 0}, "confounders.*works is 2000"),
        ({"segment_length": 100, "n_segments": 61}, "need 6100 rows"),
        ({"segment_length": 1, "coupling": "lagged"}, "at least 2"),
    ],
)
def test_segments_that_cannot_work(X, options, message):
    with pytest.raises(ValueError, match=message):
        ChowLiuSpectralTree(**options).fit(X)


def test_segment_count_sets_the_length(X):
    tree = ChowLiuSpectralTree(n_segments=7).fit(X)
    assert (tree.segment_length_, tree.n_segments_) == (857, 7)


@pytest.mark.parametrize("robust", [True, False])
def test_length_and_count_use_the_first_rows(X, robust):
    with pytest.warns(UserWarning, match="only 640 of the 6000 rows"):
        both = ChowLiuSpectralTree(32, n_segments=20, robust=robust).fit(X)
    assert_allclose(
        both.mi_rates_, ChowLiuSpectralTree(32, robust=robust).fit(X[:640]).mi_rates_, atol=1e-12
    )
