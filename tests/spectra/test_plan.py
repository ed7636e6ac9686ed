import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal, stats

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from tests.helpers import (
    noise,
    pairs,
    paper_fit,
)


@pytest.mark.parametrize("window", [{}, {"window": "hann"}, {"window": "cosine", "overlap": 0.75}])
@pytest.mark.parametrize("coupling", ["total", "lagged"])
def test_bias_is_the_mean_rate_of_noise(window, coupling):
    tree = ChowLiuSpectralTree(64, robust=False, coupling=coupling, **window).fit(noise(1024, 60))
    raw, plan = tree.mi_rates_[np.triu_indices(60, 1)], tree._network.plan
    assert_allclose(raw.mean(), plan.bias(tree.n_segments_), rtol=0.03)
    assert_allclose(raw.std(), plan.noise(tree.n_segments_), rtol=0.12)


@given(st.integers(8, 33), st.floats(0.13, 0.24), st.floats(0.37, 0.375))
def test_bands_add_up(M, low, high):
    X = noise(400, 3)
    outer = paper_fit(X, M, band=[(0, low), (high, 0.5)])
    assert_allclose(outer + paper_fit(X, M, band=(100 * low, 100 * high), fs=100), paper_fit(X, M))


def test_each_band_has_its_own_tree():
    first, second = (LTITreeSimulator(7, random_state=seed) for seed in (1, 2))
    low, high = (signal.butter(6, 25, kind, fs=100, output="sos") for kind in ("low", "high"))
    X = signal.sosfilt(low, first.sample(20_000), 0) + signal.sosfilt(
        high, second.sample(20_000), 0
    )
    for band, truth in (((0, 18), first), ((32, 50), second)):
        assert pairs(ChowLiuSpectralTree(band=band, fs=100).fit(X).edges_) == pairs(truth.edges)


@pytest.mark.parametrize(
    "options", [{}, {"window": "cosine", "overlap": 0.75}, {"coupling": "lagged"}]
)
def test_gaussian_p_values_are_uniform(options):
    tree = ChowLiuSpectralTree(32, robust=False, **options).fit(noise(1024, 30))
    p = tree._network.plan.p_value(tree.mi_rates_[np.triu_indices(30, 1)], tree.n_segments_)
    assert stats.kstest(p, "uniform").pvalue > 0.01
