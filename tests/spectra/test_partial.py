import numpy as np
from numpy.testing import assert_allclose

from tests.helpers import (
    coherencies,
    paper_fit,
    spectral_matrix,
)


def test_confounders_give_partial_coherence(X):
    S = spectral_matrix(X, 16)
    S = S[:, 2:, 2:] - S[:, 2:, :2] @ np.linalg.solve(S[:, :2, :2], S[:, :2, 2:])
    found = paper_fit(X, 16, confounders=[0, 1])
    assert_allclose(found[2:, 2:], -np.log1p(-(abs(coherencies(S)) ** 2)).mean(0) / 2, atol=1e-9)
    assert not found[:2].any()
