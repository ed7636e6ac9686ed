import networkx as nx
import numpy as np
import pytest
from scipy import signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator
from tests.helpers import FAMILIES, with_filter


@pytest.mark.parametrize("filters", FAMILIES)
@pytest.mark.parametrize("n_nodes", [2, 4])
def test_spectra_match_the_filters(filters, n_nodes):
    network = LTITreeSimulator(n_nodes, topology="chain", filters=filters, snr=4, random_state=0)
    units = 10.0 ** np.arange(n_nodes)
    spectra = ChowLiuSpectralTree(fs=50).fit(network.sample(200_000) * units).edge_spectra()
    for (source, target), edge in spectra.groupby(["source", "target"]):
        true = signal.freqz(
            *network.filters[min(source, target), max(source, target)],
            edge["frequency"].to_numpy(),
            fs=50,
        )[1]
        found = (
            (edge["gain"] * np.exp(1j * edge["phase"])).to_numpy() * units[source] / units[target]
        )
        if source > target:
            found = edge["coherence"].to_numpy() / found
        assert np.linalg.norm(found - true) < 0.15 * np.linalg.norm(true)


def test_margins_by_brute_force():
    tree = ChowLiuSpectralTree(robust=False).fit(LTITreeSimulator(15, random_state=0).sample(300))
    for edge in tree.edge_table().itertuples():
        graph = nx.Graph(tree.edges_.tolist())
        graph.remove_edge(edge.source, edge.target)
        side = nx.node_connected_component(graph, edge.source)
        crossing = [(i, j) for i in side for j in set(range(15)) - side]
        best = sorted(crossing, key=lambda pair: tree.mi_rates_[pair])[-2]
        assert set(edge.runner_up) == set(best)
        assert edge.margin == pytest.approx(edge.mi_rate - tree.mi_rates_[best])


def test_a_lone_edge_has_no_runner_up():
    edge = ChowLiuSpectralTree().fit(with_filter(lambda k: [1], 2).sample(500)).edge_table().iloc[0]
    assert edge["runner_up"] is None
    assert edge["margin"] == edge["mi_rate"]


def test_the_table_ignores_edits_to_the_attributes(Tree, X):
    tree, expected = Tree().fit(X), Tree().fit(X).edge_table()
    tree.edges_[:] = 0
    if Tree is ChowLiuSpectralTree:
        tree.mi_rates_[:] = 1
    table = tree.edge_table()
    table.iloc[:, 2:4] = -1.0
    assert tree.edge_table().equals(expected)
