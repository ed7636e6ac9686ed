import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from sktree._spectra import tiles

from .helpers import FAMILIES, coherencies, noise, pairs, paper_rates, spectral_matrix


def rates(X, M, **options):
    return ChowLiuSpectralTree(M, robust=False, **options).fit(X).mi_rates_


@given(st.integers(1, 40), st.integers(3, 60), st.integers(2, 20), st.integers(0, 39))
def test_rates_are_the_papers(M, L, p, extra):
    X = 5 + noise(L * M + extra % M, p)
    assert_allclose(rates(X, M), paper_rates(X, M), atol=1e-9, rtol=0)


@pytest.mark.parametrize("held_bytes", [2**31, 0])
@pytest.mark.parametrize("M", [7, 8])
def test_tiles_join_up(M, held_bytes, monkeypatch):
    monkeypatch.setattr(tiles, "_HELD_BYTES", held_bytes)
    monkeypatch.setattr(tiles, "_WIDTH", 7)
    X = LTITreeSimulator(50, random_state=0).sample(140)
    assert_allclose(rates(X, M), paper_rates(X, M), atol=1e-9, rtol=0)


def test_blocks_of_time_join_up():
    X = noise(150_001, 8) + np.linspace(0, 3, 150_001)[:, None]
    assert_allclose(rates(X, 128), paper_rates(X, 128), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    ("window", "overlap"), [("hann", 0.5), (("kaiser", 6), 0.75), ("boxcar", 0.25)]
)
def test_welch_agrees_with_scipy(X, window, overlap):
    M, X = 32, X[:4064, :2]
    X = X[: (len(X) - M) // int(M * (1 - overlap)) * int(M * (1 - overlap)) + M]
    x, y = (X - X.mean(axis=0)).T
    # Padding to twice the length puts SciPy's odd bins on the paper's frequencies.
    _, coherence = signal.coherence(x, y, 1, window, M, int(overlap * M), 2 * M, detrend=False)
    tree = ChowLiuSpectralTree(M, window=window, overlap=overlap, robust=False).fit(X)
    assert_allclose(tree.edge_spectra()["coherence"], coherence[1::2], atol=1e-10)
    assert_allclose(tree.mi_rates_[0, 1], -np.log1p(-coherence[1::2]).sum() / M)


@pytest.mark.parametrize("window", [{}, {"window": "hann"}, {"window": "cosine", "overlap": 0.75}])
@pytest.mark.parametrize("coupling", ["total", "lagged"])
def test_bias_is_the_mean_rate_of_noise(window, coupling):
    tree = ChowLiuSpectralTree(64, robust=False, coupling=coupling, **window).fit(noise(1024, 60))
    raw, plan = tree.mi_rates_[np.triu_indices(60, 1)], tree._report.plan
    assert_allclose(raw.mean(), plan.bias(tree.n_segments_), rtol=0.03)
    assert_allclose(raw.std(), plan.noise(tree.n_segments_), rtol=0.12)


@given(st.integers(8, 33), st.floats(0.13, 0.24), st.floats(0.37, 0.375))
def test_bands_add_up(M, low, high):
    X = noise(400, 3)
    outer = rates(X, M, band=[(0, low), (high, 0.5)])
    assert_allclose(outer + rates(X, M, band=(100 * low, 100 * high), fs=100), rates(X, M))


def test_each_band_has_its_own_tree():
    first, second = (LTITreeSimulator(7, random_state=seed) for seed in (1, 2))
    low, high = (signal.butter(6, 25, kind, fs=100, output="sos") for kind in ("low", "high"))
    X = signal.sosfilt(low, first.sample(20_000), 0) + signal.sosfilt(
        high, second.sample(20_000), 0
    )
    for band, truth in (((0, 18), first), ((32, 50), second)):
        assert pairs(ChowLiuSpectralTree(band=band, fs=100).fit(X).edges_) == pairs(truth.edges)


def test_confounders_give_partial_coherence(X):
    S = spectral_matrix(X, 16)
    S = S[:, 2:, 2:] - S[:, 2:, :2] @ np.linalg.solve(S[:, :2, :2], S[:, :2, 2:])
    found = rates(X, 16, confounders=[0, 1])
    assert_allclose(found[2:, 2:], -np.log1p(-(abs(coherencies(S)) ** 2)).mean(0) / 2, atol=1e-9)
    assert not found[:2].any()


@pytest.mark.parametrize("M", [16, 15, 2000])
def test_lagged_coherence(X, M):
    rho = coherencies(spectral_matrix(X, M))
    expected = -np.log1p(-(rho.imag**2) / (1 - rho.real**2)).mean(axis=0) / 2
    assert_allclose(rates(X, M, coupling="lagged"), expected, atol=1e-9)


@pytest.mark.parametrize("M", [10, 1000])
def test_a_pair_uses_the_segments_it_shares(X, M):
    X -= X.reshape(-1, 1000, 8).mean(axis=1).repeat(1000, axis=0)
    gappy = X.copy()
    gappy[:1000, 0] = gappy[4000:, 1] = np.nan
    found = rates(gappy, M)
    assert_allclose(found[0, 1], paper_rates(X[1000:4000], M)[0, 1])
    assert_allclose(found[0, 2:], paper_rates(X[1000:], M)[0, 2:])
    assert_allclose(found[2:, 2:], paper_rates(X, M)[2:, 2:])


@pytest.mark.parametrize("filters", FAMILIES)
def test_default_rates_converge(filters):
    network = LTITreeSimulator(6, filters=filters, random_state=0)
    errors = []
    for n in (2000, 200_000):
        tree = ChowLiuSpectralTree().fit(network.sample(n))
        errors.append(abs(tree.mi_rates_ - network.mi_rates).max())
        assert tree.window_ == "boxcar"
    assert errors[1] < min(0.015, errors[0] / 2)


@pytest.mark.parametrize("snr", [1, 1e8])
def test_float32_products_keep_the_rates(snr):
    X = LTITreeSimulator(filters={(0, k): ([1], [1]) for k in range(1, 300)}, noise_power=1 / snr)
    X = X.sample(256, random_state=0).astype(np.float32)
    assert_allclose(rates(X, 4), rates(X.astype(float), 4), rtol=3e-5, atol=1e-6)


@pytest.mark.parametrize("shape", [(40_000, 12), (600, 300)])
def test_threads_change_nothing(Tree, shape):
    X = LTITreeSimulator(shape[1], random_state=0).sample(
        shape[0] * (1 + (Tree is ChowLiuSpectralTree))
    )
    one, three = (Tree(n_jobs=n).fit(X).edge_table() for n in (1, 3))
    assert_array_equal(one.select_dtypes("number"), three.select_dtypes("number"))
