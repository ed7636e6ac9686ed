"""Numbers that describe a tree's shape."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._checks import require
from .._scoring import as_pairs
from .spanning import components, rooted


def tree_metrics(edges: Any) -> dict[str, float]:
    """Describe the shape of a tree, as studies of EEG networks do.

    Parameters
    ----------
    edges : pairs of nodes, or an edge table
        A tree or a forest. Direction is ignored, and so are nodes without an edge.

    Returns
    -------
    dict
        leaf_fraction
            Nodes with one edge, over the number of edges. It is 1 for a star.
        diameter
            The most edges on any path.
        max_degree
            The most edges at one node.
        max_betweenness
            The largest share, over nodes, of the other nodes' pairs whose path crosses it.
        hierarchy
            ``leaf_fraction / (2 * max_betweenness)``: near 0 for a long chain, 0.5 for a star,
            and NaN if no path crosses any node.

    Examples
    --------
    >>> tree_metrics([("hub", "a"), ("hub", "b"), ("hub", "c")])
    {'leaf_fraction': 1.0, 'diameter': 2, 'max_degree': 3, 'max_betweenness': 1.0,
     'hierarchy': 0.5}
    """
    given = as_pairs("edges", edges)
    codes, nodes = pd.factorize(pd.Series([node for pair in given for node in pair], dtype=object))
    pairs, n_nodes = codes.reshape(-1, 2), len(nodes)
    require("edges", given, n_nodes > 0, "at least one pair")
    label = components(pairs, n_nodes)
    if len(pairs) != n_nodes - label.max() - 1:
        raise ValueError("edges must form a tree or a forest, but they hold a cycle or a repeat.")

    order, parent = rooted(pairs, n_nodes)
    below, squares, height = np.zeros((3, n_nodes + 1), dtype=np.int64)
    diameter = 0
    for node in order[::-1]:
        if (above := parent[node]) >= 0:
            diameter = max(diameter, height[above] + height[node] + 1)
            height[above] = max(height[above], height[node] + 1)
            below[above] += below[node] + 1
            squares[above] += (below[node] + 1) ** 2
    others = np.bincount(label)[label] - 1
    crossing = others**2 - squares[:-1] - (others - below[:-1]) ** 2
    betweenness = float(crossing.max() / max((n_nodes - 1) * (n_nodes - 2), 1))
    degree = np.bincount(codes)
    leaf_fraction = float(np.sum(degree == 1) / len(pairs))
    return {
        "leaf_fraction": leaf_fraction,
        "diameter": int(diameter),
        "max_degree": int(degree.max()),
        "max_betweenness": betweenness,
        "hierarchy": leaf_fraction / (2 * betweenness) if betweenness else np.nan,
    }
