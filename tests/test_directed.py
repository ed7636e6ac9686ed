import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sktree import DirectedLTITree, LTITreeSimulator
from sktree._direction.evidence import _GAINS, Shape, _Problem
from sktree._direction.lagged import Lags, over_grams
from sktree._input.read import read
from sktree._workers import Workers

from .helpers import FAMILIES, arcs, noise, pairs, with_filter


def slow(X):
    poles = np.linspace(0.9, 0.995, X.shape[1])
    return np.transpose(
        [signal.lfilter([1], np.poly([a, 0.7]), x) for a, x in zip(poles, X.T, strict=True)]
    )


@given(st.integers(0, 30), st.integers(1, 9), st.integers(1, 4), st.booleans())
def test_gram_matrices_by_brute_force(first, width, own, gap):
    X = noise(1000, 2)
    X[300 : 300 + 40 * gap, 0] = X[600 : 600 + 40 * gap, 1] = np.nan
    recording = read(X).recording
    object.__setattr__(recording, "gappy", gap)
    with Workers(1) as workers:
        lags = Lags(np.array([first]), width, own)
        ((gram, n_rows),) = over_grams(
            lambda *sums: sums, recording, np.array([[0, 1]]), lags, workers
        )
    t = np.arange(first + width + own, 1000)[:, None]
    design = np.c_[X[t - first - np.arange(width), 0], X[t - np.arange(own + 1), 1]]
    design = design[~np.isnan(design).any(axis=1)]
    assert n_rows[0] == len(design)
    assert_allclose(gram[0], design.T @ design, atol=1e-9)


def test_evidence_is_the_marginal_likelihood():
    n, design = 40, noise(40, 6)
    design[:, 4] += design[:, 1]  # four lags of the parent, the target, one own lag
    problem = _Problem((design.T @ design)[None], np.array([n]), 4)
    table = problem.evidence(Shape(2, 0.5), np.array([[1]]))[0][0, 0]
    y, taps, own = design[:, 4], design[:, 1:3], design[:, 5:]
    for gain, row in zip(_GAINS, table, strict=True):
        prior = gain * problem.breadth / problem.power[0] * np.array([2, 1]) / 3
        covariance = np.eye(n) + taps * prior @ taps.T
        for found, added in zip(
            row, [0, own @ own.T * problem.breadth / problem.power[1] / 6], strict=True
        ):
            total = covariance + added
            expected = (
                -(np.linalg.slogdet(total)[1] + n * np.log(y @ np.linalg.solve(total, y))) / 2
            )
            assert found == pytest.approx(expected)


@pytest.mark.parametrize("filters", FAMILIES)
@pytest.mark.parametrize("sensor", [np.asarray, slow])
def test_directions(filters, sensor):
    network = LTITreeSimulator(12, filters=filters, random_state=1)
    tree = DirectedLTITree().fit(sensor(network.sample(2000))[:, ::-1])
    assert (
        arcs(11 - tree.edges_)
        == arcs(network.edges)
        == {(11 - i, 11 - j) for i, j in tree.filters_}
    )
    assert np.flatnonzero(tree.parents_ == -1).tolist() == [11]
    assert_array_equal(tree.parents_[tree.edges_[:, 1]], tree.edges_[:, 0])
    assert tree.edge_table()["direction_confidence"].median() > 0.95


@pytest.mark.parametrize("filters", FAMILIES)
def test_few_samples_are_enough(filters):
    networks = [LTITreeSimulator(10, filters=filters, random_state=seed) for seed in range(5)]
    assert (
        sum(pairs(DirectedLTITree().fit(n.sample(200)).edges_) == pairs(n.edges) for n in networks)
        >= 4
    )


@pytest.mark.parametrize("kind", ["plain", "slow sensors", "feeder"])
def test_no_lag_gives_no_confidence(kind):
    network = with_filter(lambda k: [1], 20)
    X = network.sample(4000)
    if kind == "slow sensors":
        X = slow(X)
    if kind == "feeder":
        X = slow(noise(4000, 20))[:, ::-1] * np.r_[1, [1e-3] * 19]
        for parent, child in network.edges:
            X[:, child] += X[:, parent]
    tree = DirectedLTITree().fit(X)
    assert pairs(tree.edges_) == pairs(network.edges)
    assert np.sum(tree.edge_table()["direction_confidence"] > 0.95) <= 1


def test_merging_flows_keep_their_neighbours():
    W = noise(5000, 5)
    W[3:, 2] += W[:-3, 0] + W[:-3, 1]
    W[2:, 4] += 0.7 * W[:-2, 2] + W[:-2, 3]
    tree = DirectedLTITree().fit(W)
    assert pairs(tree.edges_) == {(0, 2), (1, 2), (2, 4), (3, 4)}
    right = (tree.edges_[:, 0] < tree.edges_[:, 1]).tolist()
    assert (tree.edge_table()["direction_confidence"] > 0.5).tolist() == right


def test_max_lag():
    X = with_filter(lambda k: [0] * 200 + [1], 2).sample(10_000)
    for max_lag in ("auto", 200, 600):
        assert DirectedLTITree(max_lag).fit(X).edge_table()["delay"][0] == 200
    for max_lag in (0, 150):
        assert DirectedLTITree(max_lag).fit(X).edge_table()["information_rate"][0] < 0.01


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


def test_results_line_up_with_the_input(frame):
    tree = DirectedLTITree().set_output(transform="pandas").fit(frame)
    frame = frame.set_axis(pd.date_range("2024", periods=6000, freq="s")).drop(
        pd.date_range("2024-01-01 00:10", periods=99, freq="s")
    )
    frame.iloc[70, 3] = frame.iloc[90:95] = np.nan
    errors = tree.transform(frame[::-1])
    pd.testing.assert_frame_equal(errors[::-1], tree.transform(frame))
    assert_array_equal(errors.isna(), frame[::-1].isna())
    assert np.flatnonzero(np.isnan(tree.score_samples(frame))).tolist() == [90, 91, 92, 93, 94]


def test_results_for_trials(X):
    tree, trials = DirectedLTITree().fit(X), X.reshape(6, 1000, 8)
    assert tree.score_samples(trials).shape == (6, 1000)
    assert_allclose(tree.transform(list(trials)), tree.transform(trials))
    assert [len(part) for part in tree.score_samples([X[:100], X[100:300]])] == [100, 200]


def test_in_the_middle_of_a_pipeline(frame):
    pipeline = make_pipeline(DirectedLTITree(), PCA()).fit(frame)
    assert_allclose(pipeline[-1].explained_variance_, 1, atol=0.1)
