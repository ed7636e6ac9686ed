import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sktree import (
    ChowLiuSpectralTree,
    LTITreeSimulator,
    edge_recovery_score,
    make_recovery_scorer,
)


def test_recovery_scores():
    assert edge_recovery_score([(0, 1), (1, 2)], np.array([[1, 0]])) == pytest.approx(2 / 3)
    assert edge_recovery_score({(0, 1), (1, 2)}, [(1, 0), (1, 2)], directed=True) == 0.5
    assert edge_recovery_score([], np.empty((0, 2))) == 1
    with pytest.raises(ValueError, match="labels and the other has positions"):
        edge_recovery_score([("a", "b")], [(0, 1)])
    with pytest.raises(ValueError, match="true_edges must be made of pairs"):
        edge_recovery_score([0, 1], [(0, 1)])


@pytest.mark.parametrize("by_label", [False, True])
def test_search_against_a_known_tree(by_label):
    network = LTITreeSimulator(8, filters="delay", random_state=0)
    truth = [(f"x{i}", f"x{j}") for i, j in network.edges] if by_label else network.edges
    grid = {"chowliuspectraltree__segment_length": [2, 128]}
    search = GridSearchCV(
        make_pipeline(ChowLiuSpectralTree()), grid, scoring=make_recovery_scorer(truth)
    )
    search.fit(network.sample(4000, as_frame=True))
    assert (search.best_index_, search.best_score_) == (1, 1)
