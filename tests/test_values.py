"""Values as users have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from sktree import ChowLiuSpectralTree, LTITreeSimulator

from .helpers import NUISANCES, disturb, noise, pairs, with_filter


def strengths(tree):
    return tree.edge_table().iloc[:, 2].to_numpy()


@pytest.mark.parametrize("kind", NUISANCES)
def test_a_nuisance_leaves_the_tree(Tree, network, X, kind):
    assert pairs(Tree().fit(disturb(X, kind)).edges_) == pairs(network.edges)


@pytest.mark.parametrize("first", NUISANCES)
def test_two_nuisances_leave_the_tree(network, X, first):
    for second in NUISANCES[NUISANCES.index(first) + 1 :]:
        both = disturb(disturb(X, first), second, seed=101)
        assert pairs(ChowLiuSpectralTree().fit(both).edges_) == pairs(network.edges), second


@pytest.mark.parametrize("kind", ["hum", "season", "drift"])
def test_a_faint_nuisance_leaves_the_tree(Tree, kind):
    network = LTITreeSimulator(12, snr=0.3, random_state=0)
    X = network.sample(3000)
    assert pairs(Tree().fit(X + (disturb(X, kind) - X) / 15).edges_) == pairs(network.edges)


@pytest.mark.parametrize(
    ("ends", "dtype"), [((-21, 18), "f8"), ((-21, 18), "f4"), ((-305, 306), "f8")]
)
def test_units_do_not_matter(Tree, X, ends, dtype):
    clean, scaled = Tree().fit(X), Tree().fit((X * np.logspace(*ends, 8)).astype(dtype))
    assert_array_equal(scaled.edges_, clean.edges_)
    assert_allclose(strengths(scaled), strengths(clean), rtol=1e-5)
    assert np.isfinite(scaled.score((X * np.logspace(*ends, 8)).astype(dtype)))


def read_only(X):
    X = np.asfortranarray(X)
    X.flags.writeable = False
    return X


CONTAINERS = {
    "int16": lambda X: (X / abs(X).max() * 32767).astype(np.int16),
    "uint16": lambda X: (X * 1000 + 40_000).astype(np.uint16),
    "bool": lambda X: X > 0,
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "nullable": lambda X: pd.DataFrame(X * 100).round().astype("Int32"),
    "arrow": lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
    "mixed": lambda X: pd.DataFrame(X).astype({0: "float32", 1: "object", 2: "int8"}),
    "polars": pl.DataFrame,
    "read-only": read_only,
    "strided": lambda X: X[::-1, ::-1],
    "lists": lambda X: X.tolist(),
}


@pytest.mark.parametrize("robust", [True, False])
@pytest.mark.parametrize("name", CONTAINERS)
def test_any_container_is_as_its_float64_copy(X, name, robust):
    given = CONTAINERS[name](X)
    tree = ChowLiuSpectralTree(robust=robust)
    assert_allclose(
        tree.fit(given).mi_rates_, tree.fit(np.array(given, dtype=float)).mi_rates_, atol=1e-12
    )


def test_the_input_is_left_alone(Tree, X):
    X[::50, 2] = np.nan
    before = X.copy()
    tree = Tree().fit(X)
    tree.score(X)
    assert_array_equal(X, before)
    X[:] = 0
    assert tree.edge_table().equals(Tree().fit(before).edge_table())


@pytest.mark.parametrize("value", [0.1, np.nan])
def test_a_dead_column_is_left_out(Tree, frame, value):
    clean = Tree().fit(frame)
    frame.insert(0, "dead", value)
    with pytest.warns(UserWarning, match="constant or empty: 'dead'") as caught:
        tree = Tree().fit(frame)
    assert caught[0].filename == __file__
    assert_array_equal(tree.edges_, clean.edges_ + 1)
    assert tree.to_networkx().degree["dead"] == 0
    assert tree.score(frame) == pytest.approx(clean.score(frame.iloc[:, 1:]))
    if Tree is ChowLiuSpectralTree:
        assert not tree.mi_rates_[0].any()


@pytest.mark.parametrize("alpha", [None, 0.05])
def test_one_live_column_has_no_edges(Tree, X, alpha):
    X = X[:, :2] * [1, 0]
    with pytest.warns(UserWarning, match="constant or empty: 1"):
        tree = Tree(alpha=alpha).fit(X)
    assert tree.edges_.shape == (0, 2)
    assert tree.edge_table().empty
    assert tree.score(X) == 0


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_copy_is_the_strongest_edge(Tree, frame, dtype):
    frame = frame.assign(copy=-3.7 * frame["x2"]).astype(dtype)
    with pytest.warns(UserWarning, match="copies.*'x2', 'copy'"):
        tree = Tree().fit(frame)
    assert sorted(tree.edges_[0]) == [2, 8]
    assert np.isfinite(strengths(tree)).all()
    assert np.isfinite(tree.score(frame))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("pole", [0, 0.9])
def test_nearly_identical_channels(Tree, dtype, pole):
    network = with_filter(lambda k: [1], 10, noise_power=1e-8)
    X = signal.lfilter([1], [1, -pole], network.sample(4000), axis=0).astype(dtype)
    assert pairs(Tree().fit(X).edges_) == pairs(network.edges)


@pytest.mark.parametrize("share", [0.002, 0.02])
def test_rare_events_and_their_response(Tree, X, share):
    rng = np.random.default_rng(5)
    rain = (rng.random(len(X)) < share) * rng.exponential(20, len(X))
    river = signal.lfilter([0, 0, 1], [1, -0.8], rain) + noise(len(X), seed=6)
    assert (8, 9) in pairs(
        Tree(alpha=0.05 if share > 0.01 else None).fit(np.c_[X, rain, river]).edges_
    )


def test_quiet_spells_between_events_are_no_stall():
    events = (np.random.default_rng(0).random((6000, 3)) < 0.003) * 1.0
    events[3:, 1] = events[:-3, 0] + events[3:, 1]
    assert ChowLiuSpectralTree().fit(events).edges_[0].tolist() == [0, 1]


def test_average_reference(Tree, X):
    assert np.isfinite(strengths(Tree().fit(X - X.mean(axis=1, keepdims=True)))).all()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.r_[np.zeros(5999), np.inf], "infinity in column 'odd'"),
        (np.r_[np.inf, -np.inf, np.nan, np.arange(5997)], "infinity in column 'odd'"),
        (1j, "column 'odd' holds complex"),
        (["1", "n/a"] * 3000, "'odd' holds text, such as 'n/a'"),
        (pd.Categorical(["on", "off"] * 3000), "'odd' holds text"),
        (pd.date_range("2020", periods=6000), r"'odd' holds dates.*set_index\('odd'\)"),
    ],
)
def test_a_bad_column_is_named(Tree, frame, column, message):
    with pytest.raises(ValueError, match=message):
        Tree().fit(frame.assign(odd=column))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.full((50, 3), np.nan), "every cell is missing"),
        (np.ones((50, 3)), "nothing to connect"),
        (np.ones((2, 3, 4, 5)), "4 dimensions"),
        (np.ones(50), "Reshape your data"),
        (np.ones((50, 1)), "n_features = 1"),
        (pd.DataFrame(noise(50, 2), columns=["a", "a"]), "more than one column named 'a'"),
        (np.broadcast_to(0.0, (32, 200_000)), "transpose X.*store_rates=False"),
    ],
)
def test_unusable_input(Tree, X, message):
    with pytest.raises(ValueError, match=message):
        Tree().fit(X)
