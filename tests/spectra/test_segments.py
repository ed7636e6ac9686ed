import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sktree import ChowLiuSpectralTree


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
