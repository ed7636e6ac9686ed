from itertools import combinations, pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktree import ChowLiuSpectralTree, LTITreeSimulator, theory
from tests.helpers import pairs, with_filter


@given(st.integers(3, 9), st.integers(0, 99))
def test_gap_by_brute_force(n_nodes, seed):
    network = LTITreeSimulator(n_nodes, random_state=seed)
    graph, rates = nx.Graph(network.edges.tolist()), network.mi_rates
    gaps = [
        rates[edge] - rates[pair]
        for pair in set(combinations(range(n_nodes), 2)) - pairs(network.edges)
        for edge in pairwise(nx.shortest_path(graph, *pair))
    ]
    assert theory.gap(network) == min(gaps) > 0


@given(st.floats(0, 0.999), st.floats(1e-4, 0.1))
def test_exponent_is_the_nearer_tail(gamma, eta):
    # The coherencies at which g is off by eta, as in the paper's Appendix B.
    squares = [1 - (1 - gamma**2) * np.exp(4 * np.pi * shift) for shift in (eta, -eta)]
    tails = [(np.arctanh(np.sqrt(s)) - np.arctanh(gamma)) ** 2 for s in squares if s >= 0]
    assert theory.exponent(gamma, eta) == pytest.approx(min(tails), rel=1e-6)


def test_the_bound_for_a_chain_without_lags():
    network = LTITreeSimulator(filters={(0, 1): ([1], [1]), (1, 2): ([1], [1])})
    xi = (np.log(2) - np.log(1.5)) / 2  # squared coherences of 1/2, 2/3 and their product
    z = np.arctanh(np.sqrt(2 / 3))
    K = (np.arccosh(np.exp(xi / 2) * np.cosh(z)) - z) ** 2
    assert theory.gap(network) == pytest.approx(xi)
    assert theory.constant(network) == pytest.approx(K)
    assert theory.sample_bound(network, 4, 0.1) == 4 * np.ceil(1 + np.log(2 * 4 * 27 / 0.1) / K)
    assert theory.sample_bound(LTITreeSimulator(2), 4) == 8


def test_measured_complexity_is_where_errors_reach_delta():
    network, tree = with_filter(lambda k: [0.8], 4), ChowLiuSpectralTree(8, robust=False)
    found = theory.sample_complexity(network, tree, 0.2, random_state=0)
    assert found.low < found.n_samples <= found.high < theory.sample_bound(network, 8, 0.2)
    low, high = (
        np.mean(
            [pairs(tree.fit(network.sample(n)).edges_) != pairs(network.edges) for _ in range(200)]
        )
        for n in (found.low, found.high)
    )
    assert high < 0.2 < low


def test_too_short_a_segment_never_succeeds():
    network = with_filter(lambda k: [0] * (20 + 7 * k) + [1], 6)
    found = theory.sample_complexity(
        network, ChowLiuSpectralTree(2, robust=False), 0.3, max_samples=512
    )
    assert found == (np.inf, 512, np.inf)


def test_a_single_length_that_fails(network):
    found = theory.sample_complexity(network, ChowLiuSpectralTree(), max_samples=8, random_state=0)
    assert found == (np.inf, 8, np.inf)


def test_bad_arguments(network):
    with pytest.raises(ValueError, match="delta"):
        theory.sample_bound(network, 8, delta=5)
    with pytest.raises(ValueError, match="gamma"):
        theory.exponent(1, 0.1)
    with pytest.raises(ValueError, match="window"):
        theory.sample_complexity(network, ChowLiuSpectralTree(window="x"), max_samples=100)
