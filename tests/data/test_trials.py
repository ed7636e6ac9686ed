import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sktree import ChowLiuSpectralTree
from tests.helpers import CLOCK, noise, pairs, same


def test_trials(Tree, network, X):
    trials = X.reshape(40, 150, 8)
    shifted = trials + 100 * noise(40, 1, 8)
    assert pairs(Tree().fit(shifted).edges_) == pairs(network.edges)
    same(Tree, shifted, trials)
    same(Tree, list(shifted), trials)


@pytest.mark.parametrize("robust", [True, False])
def test_nothing_crosses_a_boundary_between_trials(frame, robust):
    trials = [frame[a:b] + a for a, b in [(0, 1111), (1111, 1120), (1120, 2500), (2500, 4000)]]
    tree = ChowLiuSpectralTree(64, robust=robust)
    forward = tree.fit(trials).mi_rates_
    assert tree.n_segments_ == 17 + 0 + 21 + 23
    assert_allclose(tree.fit(trials[::-1]).mi_rates_, forward, atol=1e-9)


def test_trials_must_match(Tree, frame):
    with pytest.raises(ValueError, match="Trial 1 has the columns 'x7'"):
        Tree().fit([frame, frame.iloc[:, ::-1]])
    slow = frame.set_axis(pd.date_range("2024", periods=6000, freq="s"))
    with pytest.raises(ValueError, match="from 1 Hz to 100 Hz"):
        Tree().fit([frame.set_axis(CLOCK), slow])
