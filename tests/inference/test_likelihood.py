import numpy as np
import pytest
from scipy import stats

from sktree import (
    ChowLiuSpectralTree,
)
from tests.helpers import noise, with_filter


@pytest.mark.parametrize("options", [{}, {"window": "hann"}, {"coupling": "lagged"}])
@pytest.mark.parametrize("M", [2, 3, 32, 500, 1000])
def test_noise_scores_nothing(M, options):
    assert (
        ChowLiuSpectralTree(M, **options).fit(noise(2000, 10)).score(noise(4100, 10, seed=1))
        < 0.005
    )


def test_the_score_nears_the_trees_information(Tree, network):
    tree = Tree().fit(network.sample(50_000, random_state=2))
    expected = network.mi_rates[*network.edges.T].sum()
    assert tree.score(network.sample(50_000, random_state=3)) == pytest.approx(expected, rel=0.04)


def test_the_score_is_a_ratio_of_student_densities():
    # With M = 2, each pair of rows is one complex number.
    train, test = with_filter(lambda k: [1, 0.5], 2).sample(60).reshape(2, 30, 2)
    z, new = (
        (X - train.mean(axis=0))[::2] - 1j * (X - train.mean(axis=0))[1::2] for X in (train, test)
    )

    def log_density(z, new):
        S, freedom = z.T @ z.conj(), 2 * (len(z) - z.shape[1] + 1)
        shape = np.block([[S.real, -S.imag], [S.imag, S.real]]) / freedom
        return stats.multivariate_t(shape=shape, df=freedom).logpdf(np.c_[new.real, new.imag])

    gain = log_density(z, new) - sum(log_density(z[:, [k]], new[:, [k]]) for k in range(2))
    assert ChowLiuSpectralTree(2, robust=False).fit(train).score(test) == pytest.approx(
        gain.mean() / 2
    )


@pytest.mark.parametrize("window", ["boxcar", "hann"])
def test_every_held_out_row_counts(X, window):
    tree = ChowLiuSpectralTree(64, window=window).fit(X[:4000])
    assert 0 < tree.score(X[4000:4040]) < 5
    assert np.isfinite(tree.score(X[4000:4001]))
    changed = X[4000:4100].copy()
    changed[-10:] = noise(10, 8)
    assert tree.score(changed) < tree.score(X[4000:4100])


def test_mixing_gains_nothing_as_lagged_coupling():
    train, test = with_filter(lambda k: [1], 4).sample(8000).reshape(2, 4000, 4)
    assert abs(ChowLiuSpectralTree(16, coupling="lagged").fit(train).score(test)) < 0.01


def test_overlapping_segments_are_not_taken_for_more():
    # Segments that nearly coincide add no information, so they must not change the prediction.
    train, test = np.split(with_filter(lambda k: [1], 2).sample(20_512), [512])
    scores = [
        ChowLiuSpectralTree(128, window="hann", overlap=overlap).fit(train).score(test)
        for overlap in (0.75, 0.97)
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.005)
