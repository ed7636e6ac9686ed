from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from sktree._arrays import slices
from sktree._graphs.arborescence import arborescence
from sktree._graphs.spanning import Bottlenecks, prim, two_forests

from .helpers import pairs


@st.composite
def matrices(draw):
    n, rng = draw(st.integers(2, 40)), np.random.default_rng(draw(st.integers(0, 999)))
    weights = rng.standard_normal((n, n)) * draw(st.sampled_from([1, 1e-12]))
    weights[rng.random((n, n)) < draw(st.sampled_from([0, 0.4, 0.8]))] = -np.inf
    np.fill_diagonal(weights, -np.inf)
    return np.minimum(weights, weights.T)


def as_graph(weights, kind=nx.Graph):
    return kind([(i, j, {"weight": weights[i, j]}) for i, j in np.argwhere(weights > -np.inf)])


@given(matrices())
def test_prim_agrees_with_networkx(weights):
    assert pairs(prim(weights).pairs) == pairs(nx.maximum_spanning_tree(as_graph(weights)).edges)


@given(matrices(), st.integers(1, 9))
def test_tiles_give_the_same_two_forests(weights, width):
    corners = combinations_with_replacement(slices(len(weights), width), 2)
    first, second = two_forests(((a, b, weights[a, b]) for a, b in corners), len(weights))
    assert_array_equal(first.pairs, prim(weights).pairs)
    assert_array_equal(second.pairs, prim(weights, without=first.pairs).pairs)


@given(matrices())
def test_bottlenecks(weights):
    forest, nodes = prim(weights), np.arange(1, len(weights))
    graph = nx.Graph(forest.pairs.tolist())
    graph.add_node(0)
    expected = np.full(len(weights), -np.inf)
    for node, path in nx.shortest_path(graph, 0).items():
        expected[node] = weights[path[:-1], path[1:]].min(initial=np.inf)
    assert_array_equal(Bottlenecks(forest, len(weights))(0 * nodes, nodes), expected[1:])


@given(st.integers(2, 12), st.integers(0, 999), st.sampled_from([0.01, 1]))
def test_arborescence_agrees_with_networkx(n, seed, asymmetry):
    a, b = np.random.default_rng(seed).standard_normal((2, n, n))
    weights = np.where(np.eye(n), -np.inf, a + a.T + asymmetry * b)
    arcs = np.argwhere(weights > -np.inf)
    found = arcs[arborescence(arcs, weights[*arcs.T], n)]
    best = nx.maximum_spanning_arborescence(as_graph(weights + 100, nx.DiGraph))
    assert set(map(tuple, found)) == set(best.edges)


def test_ties_go_to_the_lowest_nodes():
    assert prim(np.ones((4, 4))).pairs.tolist() == [[0, 1], [0, 2], [0, 3]]


def test_edges_are_sorted(X):
    tree = ChowLiuSpectralTree().fit(X)
    assert (tree.edges_[:, 0] < tree.edges_[:, 1]).all()
    assert (np.diff(tree.mi_rates_[*tree.edges_.T]) <= 0).all()
    assert_array_equal(tree.mi_rates_, tree.mi_rates_.T)
    assert not tree.mi_rates_.diagonal().any()


@pytest.mark.parametrize("shape", [(2000, 12), (300, 600)])
def test_the_tree_needs_no_matrix(shape):
    X = LTITreeSimulator(shape[1], random_state=0).sample(shape[0])
    dense, sparse = (ChowLiuSpectralTree(store_rates=store).fit(X) for store in (True, False))
    assert_array_equal(dense.edges_, sparse.edges_)
    assert sparse.mi_rates_.nnz == 2 * len(dense.edges_)
    assert_allclose(sparse.mi_rates_.toarray()[*dense.edges_.T], dense.mi_rates_[*dense.edges_.T])
    assert_frame_equal(dense.edge_table(), sparse.edge_table())
