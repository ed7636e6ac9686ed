import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sktree._graph.arborescence import arborescence
from tests.helpers import as_graph


@given(st.integers(2, 12), st.integers(0, 999), st.sampled_from([0.01, 1]))
def test_arborescence_agrees_with_networkx(n, seed, asymmetry):
    a, b = np.random.default_rng(seed).standard_normal((2, n, n))
    weights = np.where(np.eye(n), -np.inf, a + a.T + asymmetry * b)
    arcs = np.argwhere(weights > -np.inf)
    found = arcs[arborescence(arcs, weights[*arcs.T], n)]
    best = nx.maximum_spanning_arborescence(as_graph(weights + 100, nx.DiGraph))
    assert set(map(tuple, found)) == set(best.edges)
