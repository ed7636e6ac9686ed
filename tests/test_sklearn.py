import numpy as np
import pytest
from scipy import stats
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from sktree import (
    ChowLiuSpectralTree,
    DirectedLTITree,
    LTITreeSimulator,
    edge_recovery_score,
    information_score,
    make_recovery_scorer,
)

from .helpers import noise, with_filter


def waived(estimator):
    checks = ["check_methods_sample_order_invariance", "check_methods_subset_invariance"]
    return dict.fromkeys(checks, "rows are time") if isinstance(estimator, DirectedLTITree) else {}


@estimator_checks.parametrize_with_checks(
    [ChowLiuSpectralTree(), DirectedLTITree()], expected_failed_checks=waived
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_conformance(estimator, check):
    check(estimator)


def test_column_names(Tree):
    estimator_checks.check_dataframe_column_names_consistency(Tree.__name__, Tree())


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_transformer_outputs(check):
    getattr(estimator_checks, check)("DirectedLTITree", DirectedLTITree())


@pytest.mark.parametrize("method", ["edge_table", "to_networkx"])
def test_reports_need_a_fit(Tree, method):
    with pytest.raises(NotFittedError):
        getattr(Tree(), method)()


@pytest.mark.parametrize("cv", [KFold(3), TimeSeriesSplit(3)])
@pytest.mark.parametrize(("delay", "best"), [(0, {1, 4}), (15, {64, 256})])
def test_grid_search_follows_the_delay(cv, delay, best):
    frame = with_filter(lambda k: [0] * delay + [1], 6).sample(4096, as_frame=True)
    lengths = [1, 4, 16, 64, 256]
    bare = GridSearchCV(ChowLiuSpectralTree(), {"segment_length": lengths}, cv=cv).fit(frame)
    assert bare.best_params_["segment_length"] in best
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), ChowLiuSpectralTree())
    grid = {"chowliuspectraltree__segment_length": lengths}
    piped = GridSearchCV(pipeline, grid, scoring=information_score, cv=cv).fit(frame)
    assert piped.best_score_ == pytest.approx(bare.best_score_)


def test_grid_search_over_trials(Tree, X):
    trials = np.split(X + np.arange(6000)[:, None] // 500, 12)
    search = GridSearchCV(Tree(), {"alpha": [None, 0.05]}, cv=3, error_score="raise").fit(trials)
    assert search.best_score_ > 1.3


@pytest.mark.parametrize("options", [{}, {"window": "hann"}, {"coupling": "lagged"}])
@pytest.mark.parametrize("M", [2, 3, 32, 500, 1000])
def test_noise_scores_nothing(M, options):
    assert (
        ChowLiuSpectralTree(M, **options).fit(noise(2000, 10)).score(noise(4100, 10, seed=1))
        < 0.005
    )


def test_the_score_nears_the_trees_information(Tree, network):
    tree = Tree().fit(network.sample(50_000, random_state=2))
    expected = network.mi_rates[*network.edges.T].sum()
    assert tree.score(network.sample(50_000, random_state=3)) == pytest.approx(expected, rel=0.04)


def test_the_score_is_a_ratio_of_student_densities():
    # With M = 2, each pair of rows is one complex number.
    train, test = with_filter(lambda k: [1, 0.5], 2).sample(60).reshape(2, 30, 2)
    z, new = (
        (X - train.mean(axis=0))[::2] - 1j * (X - train.mean(axis=0))[1::2] for X in (train, test)
    )

    def log_density(z, new):
        S, freedom = z.T @ z.conj(), 2 * (len(z) - z.shape[1] + 1)
        shape = np.block([[S.real, -S.imag], [S.imag, S.real]]) / freedom
        return stats.multivariate_t(shape=shape, df=freedom).logpdf(np.c_[new.real, new.imag])

    gain = log_density(z, new) - sum(log_density(z[:, [k]], new[:, [k]]) for k in range(2))
    assert ChowLiuSpectralTree(2, robust=False).fit(train).score(test) == pytest.approx(
        gain.mean() / 2
    )


@pytest.mark.parametrize("window", ["boxcar", "hann"])
def test_every_held_out_row_counts(X, window):
    tree = ChowLiuSpectralTree(64, window=window).fit(X[:4000])
    assert 0 < tree.score(X[4000:4040]) < 5
    assert np.isfinite(tree.score(X[4000:4001]))
    changed = X[4000:4100].copy()
    changed[-10:] = noise(10, 8)
    assert tree.score(changed) < tree.score(X[4000:4100])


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
