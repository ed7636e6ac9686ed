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
    n_leaves = degrees.count(1) - forest
    in_tree = max(nx.betweenness_centrality(graph.subgraph(range(n_nodes))).values())
    farthest = [max(steps.values()) for _, steps in nx.shortest_path_length(graph)]
    assert found == pytest.approx(
        {
            "leaf_fraction": n_leaves / len(edges),
            "diameter": nx.diameter(graph.subgraph(range(n_nodes))),
            "max_degree": max(degrees),
            "max_betweenness": most,
            "hierarchy": n_leaves / (2 * len(edges) * in_tree),
            "kappa": sum(d**2 for d in degrees) / sum(degrees),
            "eccentricity": sum(farthest) / len(graph),
        }
    )


@pytest.mark.parametrize("edges", [[], [(0, 1), (1, 2), (2, 0)], [(0, 1), (1, 0)]])
def test_metrics_need_a_forest(edges):
    with pytest.raises(ValueError, match="edges must"):
        tree_metrics(edges)


def test_metrics_of_a_forest_stay_in_their_ranges():
    found = tree_metrics([(0, 1), (2, 3), (4, 5), (4, 6)])
    assert (found["leaf_fraction"], found["hierarchy"]) == (1, 0.5)


def test_metrics_of_a_fitted_tree(Tree, network, frame):
    assert tree_metrics(Tree().fit(frame)) == tree_metrics(network.edges)
