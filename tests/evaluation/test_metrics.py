import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktree import LTITreeSimulator, tree_metrics


@given(st.integers(3, 30), st.integers(0, 99), st.booleans())
def test_metrics_agree_with_networkx(n_nodes, seed, forest):
    edges = LTITreeSimulator(n_nodes, random_state=seed).edges.tolist() + [["a", "b"]] * forest
    graph, found = nx.Graph(edges), tree_metrics(edges)
    degrees, most = [d for _, d in graph.degree], max(nx.betweenness_centrality(graph).values())
    assert found == pytest.approx(
        {
            "leaf_fraction": degrees.count(1) / len(edges),
            "diameter": nx.diameter(graph.subgraph(range(n_nodes))),
            "max_degree": max(degrees),
            "max_betweenness": most,
            "hierarchy": degrees.count(1) / (2 * len(edges) * most),
        }
    )


@pytest.mark.parametrize("edges", [[], [(0, 1), (1, 2), (2, 0)], [(0, 1), (1, 0)]])
def test_metrics_need_a_forest(edges):
    with pytest.raises(ValueError, match="edges must"):
        tree_metrics(edges)
