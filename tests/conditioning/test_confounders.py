import pytest

from sktree import ChowLiuSpectralTree
from tests.helpers import disturb, noise, pairs


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("kind", ["offset", "walk", "hum"])
def test_a_confounder_is_removed(network, frame, lag, kind):
    reference = 10 * disturb(noise(6003, 1, seed=9), kind)[:, 0]
    frame = frame.add(reference[3 - lag :][:6000], axis=0).assign(reference=reference[3:])
    tree = ChowLiuSpectralTree(confounders=["reference"]).fit(frame)
    assert pairs(tree.edges_) == pairs(network.edges)
    assert "reference" not in tree.to_networkx()
    assert tree.score(frame) == pytest.approx(network.mi_rates[*network.edges.T].sum(), rel=0.15)
