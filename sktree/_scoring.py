"""Scores for model selection, with and without a known answer."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._arrays import on_device, to_host
from ._checks import is_integer, require


def information_score(estimator: Any, X: Any, y: None = None) -> float:
    """Score a fitted tree on held-out data, for ``scoring=`` where there are no labels.

    Parameters
    ----------
    estimator : fitted estimator, or a Pipeline that ends in one
        The tree to score.
    X : array-like of shape (n_samples, n_channels), or trials
        Held-out data.
    y : None
        Ignored.

    Returns
    -------
    float
        The log-likelihood per sample that the tree gains over independent channels.
    """
    return float(estimator.score(X))


def edge_recovery_score(true_edges: Any, edges: Any, *, directed: bool = False) -> float:
    """Compare two sets of edges.

    Parameters
    ----------
    true_edges, edges : pairs of nodes, or an edge table
        Both by position, or both by label.
    directed : bool, default=False
        Whether the order within a pair matters.

    Returns
    -------
    float
        F1, from 0 to 1. Two empty sets score 1.

    Examples
    --------
    >>> edge_recovery_score([(0, 1), (1, 2)], [(1, 0), (0, 2)])
    0.5
    """
    kind = tuple if directed else frozenset
    truth = set(map(kind, as_pairs("true_edges", true_edges)))
    found = set(map(kind, as_pairs("edges", edges)))
    if len({isinstance(node, str) for pair in truth | found for node in pair}) > 1 and not (
        set().union(*truth) & set().union(*found)
    ):
        raise ValueError(
            "One set of edges has labels and the other has positions. "
            "Compare labels with edge_table(), and positions with edges_."
        )
    return 2 * len(truth & found) / (len(truth) + len(found)) if truth or found else 1.0


def make_recovery_scorer(true_edges: Any, *, directed: bool = False) -> Callable[..., float]:
    """Make a ``scoring=`` function from a known tree.

    Parameters
    ----------
    true_edges : pairs of nodes, or an edge table
        Integers are column positions, and anything else is a label.
    directed : bool, default=False
        Whether the order within a pair matters.

    Returns
    -------
    callable
        ``scorer(estimator, X, y=None)``, the :func:`edge_recovery_score` of a fitted estimator
        or Pipeline.
    """
    return partial(_recovery, as_pairs("true_edges", true_edges), directed)


def final_step(estimator: Any) -> Any:
    """Return the estimator that ends a Pipeline or won a search, or else the estimator itself."""
    if isinstance(estimator, Pipeline):
        return final_step(estimator[-1])
    return (
        final_step(estimator.best_estimator_)
        if hasattr(estimator, "best_estimator_")
        else estimator
    )


def as_pairs(name: str, edges: Any) -> list[tuple[Any, Any]]:
    """Return edges, in any of the forms that users have them, as a list of tuples."""
    if isinstance(edges, pd.DataFrame):
        named = {"source", "target"} <= set(edges.columns)
        edges = (edges[["source", "target"]] if named else edges).itertuples(index=False)
    elif on_device(edges):
        edges = to_host(edges)
    pairs = list(edges.tolist() if hasattr(edges, "tolist") else edges)
    for pair in pairs:
        require(
            name, pair, pd.api.types.is_list_like(pair) and len(pair) == 2, "made of pairs of nodes"
        )
    return [(a, b) for a, b in pairs]


def _recovery(
    truth: list[tuple[Any, Any]], directed: bool, estimator: Any, X: Any = None, y: None = None
) -> float:
    tree = final_step(estimator)
    check_is_fitted(tree)
    by_position = all(is_integer(node) for pair in truth for node in pair)
    return edge_recovery_score(
        truth, tree.edges_ if by_position else tree.edge_table(), directed=directed
    )
