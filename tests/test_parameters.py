import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sktree import ChowLiuSpectralTree, DirectedLTITree, LTITreeSimulator

from .helpers import disturb, noise, pairs, with_filter


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "segment_length": [256.5, 256.0, -4, 0, "long", None, True],
        "n_segments": [1, 2.5, "auto", 6001],
        "window": ["nonesuch", "kaiser", None, np.ones(8)],
        "overlap": [1, -0.1, "half", 32],
        "robust": ["yes"],
        "fs": [0, "fast", np.inf],
        "band": [(0.2, 0.2), (0.3, 0.1), (0.1, 0.6), (-1, 0.1), [], "alpha", 0.1, (1e-6, 2e-6)],
        "confounders": ["x9", [8], [1.5], range(7)],
        "coupling": ["partial"],
        "alpha": [0, 1, "5%"],
        "store_rates": [None],
        "n_jobs": [0, 1.5],
        "verbose": [-1],
        "max_lag": [-1, 2.5, "far", 6000],
    }.items(),
)
def test_a_bad_parameter_is_named(frame, name, values):
    Tree = DirectedLTITree if name == "max_lag" else ChowLiuSpectralTree
    for value in values:
        with pytest.raises(ValueError, match=name):
            Tree(**{name: value}).fit(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"segment_length": 3001}, "3001 is too long for 6000 rows.*works is 3000"),
        ({"segment_length": 10**12}, "works is 3000"),
        ({"segment_length": 5000, "window": "hann"}, "works is 4000"),
        ({"segment_length": 2500, "confounders": 0}, "confounders.*works is 2000"),
        ({"segment_length": 100, "n_segments": 61}, "need 6100 rows"),
        ({"segment_length": 1, "coupling": "lagged"}, "at least 2"),
    ],
)
def test_segments_that_cannot_work(X, options, message):
    with pytest.raises(ValueError, match=message):
        ChowLiuSpectralTree(**options).fit(X)


def test_segment_count_sets_the_length(X):
    tree = ChowLiuSpectralTree(n_segments=7).fit(X)
    assert (tree.segment_length_, tree.n_segments_) == (857, 7)


@pytest.mark.parametrize("robust", [True, False])
def test_length_and_count_use_the_first_rows(X, robust):
    with pytest.warns(UserWarning, match="only 640 of the 6000 rows"):
        both = ChowLiuSpectralTree(32, n_segments=20, robust=robust).fit(X)
    assert_allclose(
        both.mi_rates_, ChowLiuSpectralTree(32, robust=robust).fit(X[:640]).mi_rates_, atol=1e-12
    )


@given(st.integers(3, 70), st.integers(2, 40), st.booleans(), st.sampled_from([None, 0.05]))
@pytest.mark.filterwarnings("ignore:These columns are copies")
def test_any_small_input_works(n, p, directed, alpha):
    X = noise(n, p)
    tree = (DirectedLTITree if directed else ChowLiuSpectralTree)(alpha=alpha).fit(X)
    assert alpha or len(tree.edges_) == p - 1
    assert np.isfinite(tree.edge_table().select_dtypes("number")).all(axis=None)
    assert np.isfinite(tree.score(X[:2]))


def test_a_failed_fit_changes_nothing(Tree, frame):
    tree = Tree().fit(frame)
    before = dict(vars(tree))
    with pytest.raises(ValueError, match="infinity"):
        tree.fit(frame.add_prefix("new_").assign(odd=np.inf))
    assert vars(tree).keys() == before.keys()
    assert all(value is before[name] for name, value in vars(tree).items())


@pytest.mark.parametrize(
    "labels",
    [
        list("abcdefgh"),
        range(10, 18),
        [*"abcd", 1, 2, 3, 4],
        pd.MultiIndex.from_product([["a", "b"], list("wxyz")]),
    ],
)
def test_columns_must_stay_as_they_were(Tree, frame, labels):
    frame = frame.set_axis(labels, axis=1)
    tree = Tree().fit(frame)
    assert set(tree.to_networkx()) == set(labels)
    for changed in (frame.iloc[:, ::-1], frame.set_axis([*list(labels)[:-1], 99], axis=1)):
        with pytest.raises(ValueError, match=r"order|columns"):
            tree.score(changed)


def test_automatic_length_follows_the_delays():
    lengths = [
        ChowLiuSpectralTree()
        .fit(with_filter(lambda k, d=d: [0] * d + [1], 8).sample(8000))
        .segment_length_
        for d in (0, 2, 40)
    ]
    assert lengths[0] <= 8 < lengths[1] < lengths[2]


@pytest.mark.parametrize(
    ("n_nodes", "n_samples", "delay"), [(12, 16_384, 400), (120, 16_384, 400), (6, 150_000, 5000)]
)
def test_one_slow_edge_is_not_sacrificed(Tree, n_nodes, n_samples, delay):
    network = with_filter(lambda k: [0] * (delay if k == n_nodes - 3 else 1) + [0.7], n_nodes)
    assert pairs(Tree().fit(network.sample(n_samples)).edges_) == pairs(network.edges)


@pytest.mark.parametrize("n_nodes", [15, 36])
def test_clean_data_get_a_taper(n_nodes):
    network = LTITreeSimulator(n_nodes, filters="lowpass", snr=1e4, random_state=0)
    tree = ChowLiuSpectralTree().fit(network.sample(4096))
    assert tree.window_ == "hann"
    assert pairs(tree.edges_) == pairs(network.edges)


@pytest.mark.parametrize("lag", [0, 3])
@pytest.mark.parametrize("kind", ["offset", "walk", "hum"])
def test_a_confounder_is_removed(network, frame, lag, kind):
    reference = 10 * disturb(noise(6003, 1, seed=9), kind)[:, 0]
    frame = frame.add(reference[3 - lag :][:6000], axis=0).assign(reference=reference[3:])
    tree = ChowLiuSpectralTree(confounders=["reference"]).fit(frame)
    assert pairs(tree.edges_) == pairs(network.edges)
    assert "reference" not in tree.to_networkx()
    assert tree.score(frame) == pytest.approx(network.mi_rates[*network.edges.T].sum(), rel=0.15)
