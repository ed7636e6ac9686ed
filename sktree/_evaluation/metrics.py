"""Numbers that describe a tree's shape."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._graph.edges import components, rooted
from .._utils.arrays import Ints
from .._utils.validation import require
from .scores import as_pairs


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
    ends = pd.Series([node for pair in given for node in pair], dtype=object)
    codes, nodes = pd.factorize(ends)
    pairs, n_nodes = codes.reshape(-1, 2), len(nodes)
    require("edges", given, n_nodes > 0, "at least one pair")
    tree_of = components(pairs, n_nodes)
    n_trees = tree_of.max() + 1
    if len(pairs) != n_nodes - n_trees:
        raise ValueError("edges must form a tree or a forest, but they hold a cycle or a repeat.")

    order, parents = rooted(pairs, n_nodes)
    upward_edges = [(node, parents[node]) for node in order[::-1] if parents[node] >= 0]
    degree = np.bincount(codes)
    leaf_fraction = float(np.sum(degree == 1) / len(pairs))
    betweenness = _max_betweenness(upward_edges, tree_of)
    return {
        "leaf_fraction": leaf_fraction,
        "diameter": _diameter(upward_edges, n_nodes),
        "max_degree": int(degree.max()),
        "max_betweenness": betweenness,
        "hierarchy": leaf_fraction / (2 * betweenness) if betweenness else np.nan,
    }


def _diameter(upward_edges: list[tuple[int, int]], n_nodes: int) -> int:
    """Return the most edges on any path, from (child, parent) pairs with the deepest first."""
    height = [0] * n_nodes
    diameter = 0
    for child, parent in upward_edges:
        # The longest path through a node joins its two highest branches.
        branch_height = height[child] + 1
        diameter = max(diameter, height[parent] + branch_height)
        height[parent] = max(height[parent], branch_height)
    return diameter


def _max_betweenness(upward_edges: list[tuple[int, int]], tree_of: Ints) -> float:
    """Return the largest share of the other nodes' pairs whose path crosses one node.

    `upward_edges` holds (child, parent) pairs with the deepest first. `tree_of` has shape
    (n_nodes,), and numbers each node's tree.
    """
    n_nodes = len(tree_of)
    n_below = np.zeros(n_nodes, dtype=np.int64)
    pairs_within_branches = np.zeros(n_nodes, dtype=np.int64)
    for child, parent in upward_edges:
        branch_size = n_below[child] + 1
        n_below[parent] += branch_size
        pairs_within_branches[parent] += branch_size**2

    # Count ordered pairs. Those that avoid a node lie in one branch below it, or all above it.
    n_others = np.bincount(tree_of)[tree_of] - 1
    n_above = n_others - n_below
    crossing_pairs = n_others**2 - pairs_within_branches - n_above**2
    all_pairs = (n_nodes - 1) * (n_nodes - 2)
    return float(crossing_pairs.max() / max(all_pairs, 1))
