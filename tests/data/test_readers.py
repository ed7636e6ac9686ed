import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sktree import ChowLiuSpectralTree
from tests.helpers import (
    noise,
)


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


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.r_[np.zeros(5999), np.inf], "infinity in column 'odd'"),
        (np.r_[np.inf, -np.inf, np.nan, np.arange(5997)], "infinity in column 'odd'"),
        (1j, "column 'odd' holds complex"),
        (["1", "n/a"] * 3000, "'odd' holds text, such as 'n/a'"),
        (pd.Categorical(["on", "off"] * 3000), "'odd' holds text"),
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
        (np.ones(50), r"shape \(50,\). Reshape your data"),
        (np.ones((50, 1)), "n_features = 1"),
        (pd.DataFrame(noise(50, 2), columns=["a", "a"]), "more than one column named 'a'"),
        (np.broadcast_to(0.0, (32, 200_000)), "transpose X.*store_rates=False"),
    ],
)
def test_unusable_input(Tree, X, message):
    with pytest.raises(ValueError, match=message):
        Tree().fit(X)
