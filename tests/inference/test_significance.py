import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from sktree._data.passes import PairGroup
from sktree._data.readers import read
from sktree._inference.significance import (
    _hoeffding_bound,
    block_correlations,
    flipped_energy_p_values,
    p_values,
)
from sktree._search.choice import Choices
from sktree._spectra.plan import Plan
from sktree._structure.tree import find_tree
from sktree._utils.workers import Workers
from tests.helpers import (
    disturb,
    noise,
    pairs,
    with_filter,
)

TIME = np.arange(1500)[:, None]


NULLS = {
    "white": lambda W, rng: W,
    "walk": lambda W, rng: W.cumsum(axis=0),
    "band-passed": lambda W, rng: disturb(W, "bandpass", rng),
    "heavy tails": lambda W, rng: rng.standard_t(2, W.shape),
    "held": lambda W, rng: W.repeat(5, axis=0)[: len(W)],
    "rare events": lambda W, rng: (W > 2.3) * rng.exponential(size=W.shape),
    "volatility": lambda W, rng: (
        W * np.exp(signal.lfilter([0.2], [1, -0.98], rng.normal(size=TIME.shape), 0))
    ),
    "padding": lambda W, rng: (W + 5) * (TIME < 1200),
    "season": lambda W, rng: W + 3 * np.sin(2 * np.pi * (TIME / 365 + rng.random(W.shape[1]))),
}


SETTINGS = [
    {},
    {"window": "hann"},
    {"band": (0.05, 0.3)},
    {"confounders": [0]},
    {"segment_length": 64},
]


@pytest.mark.filterwarnings("ignore:Every channel is constant")
@pytest.mark.parametrize("name", NULLS)
def test_independent_channels_stay_apart(name):
    linked = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = NULLS[name](rng.standard_normal((len(TIME), 6)), rng)
        X[rng.random(X.shape) < 0.05 * (seed % 2)] = np.nan
        linked += len(ChowLiuSpectralTree(alpha=0.05, **SETTINGS[seed % 5]).fit(X).edges_) > 0
    assert linked <= 3


def test_the_flip_test_against_actual_flips():
    X = noise(1280, 2)
    X[2:, 1] += 0.08 * X[:-2, 0]
    blocks = block_correlations(read(X).recording, PairGroup(np.array([[0, 1]]), slice(1)), 128, 7)
    x, y = (X - X.mean(axis=0)).T
    assert_allclose(blocks[0].sum(axis=0), np.correlate(y, x, "full")[1272:1287], atol=1e-8)
    terms = blocks[0] * (1 - abs(np.arange(-7, 8)) / 8)
    flipped = np.sum((np.sign(noise(20_000, 128)) @ terms) ** 2, axis=1)
    exact = np.mean(flipped >= np.sum(terms.sum(axis=0) ** 2))
    assert flipped_energy_p_values(blocks, Plan(8))[0] == pytest.approx(exact, rel=0.25)


def test_a_forest(Tree):
    first, second = (LTITreeSimulator(6, random_state=seed) for seed in (0, 1))
    X = np.c_[first.sample(2000), second.sample(2000), noise(2000, seed=8)]
    tree = Tree(alpha=0.05).fit(X)
    assert pairs(tree.edges_) == pairs(first.edges) | pairs(second.edges + 6)
    assert nx.number_connected_components(tree.to_networkx().to_undirected()) == 3


def test_alpha_keeps_the_edges_with_small_p_values(X):
    X = np.c_[X, noise(6000, 3, seed=8)]
    table = ChowLiuSpectralTree().fit(X).edge_table()
    forest = ChowLiuSpectralTree(alpha=0.01).fit(X).edge_table()
    assert_array_equal(forest["p_value"], table["p_value"][table["p_value"] <= 0.01])
    assert len(forest) == 7


def test_a_long_recording_shows_a_faint_edge():
    X = with_filter(lambda k: [0, 0.02], 2).sample(300_000)
    assert len(ChowLiuSpectralTree(alpha=0.01).fit(X).edges_) == 1


def test_mixing_is_not_lagged_coupling():
    poles = np.linspace(-0.5, 0.95, 6)
    sources = np.array(
        [signal.lfilter([1], [1, -a], w) for a, w in zip(poles, noise(6, 20_000), strict=True)]
    )
    X = sources.T @ noise(6, 6, seed=1)
    assert len(ChowLiuSpectralTree(alpha=0.05).fit(X).edges_) == 5
    assert len(ChowLiuSpectralTree(alpha=0.05, coupling="lagged").fit(X).edges_) == 0
    X = np.c_[X, np.roll(X[:, 0], 4) + noise(20_000, seed=2)]
    assert ChowLiuSpectralTree(alpha=0.05, coupling="lagged").fit(X).edges_[0].tolist() == [0, 6]


def test_gaussian_p_values_are_corrected_for_all_pairs():
    X = noise(2000, 4)
    X[:, 1] += 0.12 * X[:, 0]
    edge = ChowLiuSpectralTree(8, robust=False).fit(X).edge_table().iloc[0]
    # Each of the 4 frequencies adds an exponential term with rate L - 1 to M times the rate.
    alone = stats.gamma(4).sf(8 * edge["mi_rate"] * 249)
    assert 0 < alone < 0.01
    assert edge["p_value"] == pytest.approx(6 * alone)


def test_neither_test_alone_makes_an_edge():
    def fit(gain):
        X = noise(2000, 2) @ [[1, gain], [0, 1]]
        options = {"debias": True, "keep_matrix": True}
        return find_tree(read(X).recording, Choices(Plan(8), [8]), np.ones(2), workers, **options)

    with Workers(1) as workers:
        weak, strong = fit(0.05), fit(1)
        for samples, spectra in [(weak, strong), (strong, weak)]:
            assert p_values(samples.segments, weak.edges.pairs, spectra.spectra, 1, workers) > 1e-4
        assert p_values(strong.segments, weak.edges.pairs, strong.spectra, 1, workers) < 1e-8


def test_the_one_lag_bound_holds_for_actual_flips():
    X = noise(1280, 2)
    X[2:, 1] += 0.07 * X[:-2, 0]
    group = PairGroup(np.array([[0, 1]]), slice(1))
    (bound,) = _hoeffding_bound(read(X).recording, group, np.array([2]), n_blocks=40)
    terms = (X[:, 0] * np.r_[X[2:, 1], 0, 0]).reshape(40, -1).sum(axis=1)
    exact = np.mean(abs(np.sign(noise(50_000, 40)) @ terms) >= abs(terms.sum()))
    assert exact < bound < 20 * exact
