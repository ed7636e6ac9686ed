import numpy as np
from numpy.testing import assert_allclose
from scipy import signal, stats

from sktree import DirectedLTITree, LTITreeSimulator
from tests.helpers import slow


def test_a_cut_is_located(network, X):
    tree, (parent, child) = DirectedLTITree().fit(X), network.edges[2]
    cut = LTITreeSimulator(
        filters=network.filters | {(parent, child): ([1e-9], [1])}, random_state=0
    )
    later = np.r_[network.sample(1000, random_state=2), cut.sample(1000)]
    errors, likelihood = tree.transform(later), tree.score_samples(later)
    assert_allclose(errors[:1000].std(axis=0), 1, atol=0.1)
    assert errors[1000:].std(axis=0).argmax() == child
    assert abs(np.cumsum(likelihood - likelihood.mean()).argmax() - 1000) < 100


def test_likelihood_is_that_of_the_true_noise(network):
    X = network.sample(30_000, random_state=2)
    W = X.copy()
    for (parent, child), (b, a) in network.filters.items():
        W[:, child] -= signal.lfilter(b, a, X[:, parent])
    tree = DirectedLTITree().fit(5 * X)
    assert abs(tree.transform(5 * X) - W)[20:].mean() < 0.04
    assert (
        abs(tree.score_samples(5 * X) - stats.norm(0, 5).logpdf(5 * W).sum(axis=1))[20:].mean()
        < 0.1
    )


def test_the_first_rows_raise_no_alarm():
    network = LTITreeSimulator(5, filters="delay", snr=1e4, random_state=0)
    assert abs(DirectedLTITree().fit(network.sample(4000)).transform(network.sample(50))).max() < 5


def test_rows_without_a_past_have_honest_errors(network):
    X = slow(network.sample(30_000, random_state=0))
    tree, rows = DirectedLTITree().fit(X[:10_000]), X[10_000::20, None]
    for n_past in (1, 2, 5):
        trials = X[10_000:].reshape(-1, 20, 8)[:, : n_past + 1]
        assert_allclose(tree.transform(trials)[:, -1].var(axis=0), 1, atol=0.3)
    threshold = np.quantile(tree.score_samples(X[10_000:]), 0.01)
    assert np.mean(tree.score_samples(rows) < threshold) < 0.02
