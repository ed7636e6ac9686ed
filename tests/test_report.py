import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import fft, signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator

from .helpers import FAMILIES, noise, with_filter


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("pole", [0, 0.99])
def test_a_pure_delay(Tree, sign, order, pole):
    x = signal.lfilter([1], [1, -pole], noise(6005))
    frame = pd.DataFrame(
        {0: x[5:], 1: sign * x[:-5]}, pd.timedelta_range(0, periods=6000, freq="10ms")
    )
    edge = Tree().fit((frame + 0.01 * noise(6000, 2, seed=1))[order]).edge_table().iloc[0]
    assert (edge["source"], edge["target"]) == (0, 1)
    assert edge["delay"] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("delay", [0.3, 2.5, 17.2])
def test_a_fractional_delay_and_its_error(delay):
    errors, claimed = [], []
    for seed in range(20):
        x, w = noise(2, 4000, seed=seed)
        y = fft.irfft(fft.rfft(x) * np.exp(-2j * np.pi * fft.rfftfreq(4000) * delay)) + w
        edge = ChowLiuSpectralTree().fit(np.c_[x, y]).edge_table().iloc[0]
        assert edge["source"] == 0
        errors.append(edge["delay"] - delay)
        claimed.append(edge["delay_se"])
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) / np.mean(claimed) < 2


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


@pytest.mark.parametrize("n_segments", [3, 100])
def test_both_routes_give_the_same_spectra(X, n_segments):
    many, two = (ChowLiuSpectralTree(n_segments=n_segments, robust=False) for _ in range(2))
    first = many.fit(X).edge_spectra()[: many.segment_length_ // 2]
    alone = two.fit(X[:, many.edges_[0]]).edge_spectra()
    assert_allclose(first.iloc[:, 2:], alone.iloc[:, 2:], atol=1e-9)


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


def test_the_graph_has_labels_and_attributes(Tree, frame):
    tree = Tree(alpha=0.05).fit(frame.assign(lone=noise(6000, seed=7)))
    graph, table = tree.to_networkx(), tree.edge_table()
    assert list(graph) == [*frame, "lone"]
    assert graph.is_directed() == (Tree is not ChowLiuSpectralTree)
    assert graph.number_of_edges() == len(table) == 7
    assert graph.edges[table["source"][0], table["target"][0]] == table.iloc[0, 2:].to_dict()


def test_a_pickle_holds_no_recording(Tree, frame):
    tree = Tree().fit(frame)
    stored = pickle.dumps(tree)
    assert len(stored) < frame.to_numpy().nbytes / 4
    assert pickle.loads(stored).edge_table().equals(tree.edge_table())
    assert pickle.loads(stored).score(frame) == tree.score(frame)


def test_a_two_way_link_claims_no_leader():
    x, w = noise(2, 8000)
    y = np.roll(x, 4) + np.roll(x, -4) + w
    edge = ChowLiuSpectralTree().fit(np.c_[x, y]).edge_table().iloc[0]
    assert edge["delay_se"] >= edge["delay"] > 3
