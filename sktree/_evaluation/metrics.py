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
    edges : pairs of nodes, an edge table, or a fitted estimator
        A tree or a forest. Direction is ignored, and so are nodes without an edge.

    Returns
    -------
    dict
        leaf_fraction
            Nodes with one edge, over the number of edges: the most there could be. It is 1 for a
            star. An edge that stands alone counts as one leaf.
        diameter
            The most edges on any path.
        max_degree
            The most edges at one node.
        max_betweenness
            The largest share, over nodes, of the other nodes' pairs whose path crosses it.
        hierarchy
            ``leaf_fraction / (2 * max_betweenness)``: near 0 for a long chain, 0.5 for a star,
            and NaN if no path crosses any node. In a forest, a node's betweenness is here taken
            within its own tree.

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
    n_others = np.bincount(tree_of)[tree_of] - 1  # in each node's tree
    n_lone_edges = np.sum(n_others == 1) // 2
    leaf_fraction = float((np.sum(degree == 1) - n_lone_edges) / len(pairs))
    crossing = _crossing_pairs(upward_edges, n_others)
    betweenness = float(crossing.max() / max((n_nodes - 1) * (n_nodes - 2), 1))
    within_tree = float(np.max(crossing / np.maximum(n_others * (n_others - 1), 1)))
    return {
        "leaf_fraction": leaf_fraction,
        "diameter": _diameter(upward_edges, n_nodes),
        "max_degree": int(degree.max()),
        "max_betweenness": betweenness,
        "hierarchy": leaf_fraction / (2 * within_tree) if within_tree else np.nan,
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


def _crossing_pairs(upward_edges: list[tuple[int, int]], n_others: Ints) -> Ints:
    """Count for each node the ordered pairs of other nodes whose path crosses it.

    `upward_edges` holds (child, parent) pairs with the deepest first. `n_others` has shape
    (n_nodes,), and counts the other nodes of each one's tree.
    """
    n_nodes = len(n_others)
    n_below = np.zeros(n_nodes, dtype=np.int64)
    pairs_within_branches = np.zeros(n_nodes, dtype=np.int64)
    for child, parent in upward_edges:
        branch_size = n_below[child] + 1
        n_below[parent] += branch_size
        pairs_within_branches[parent] += branch_size**2

    # The pairs that avoid a node lie in one branch below it, or all above it.
    n_above = n_others - n_below
    return n_others**2 - pairs_within_branches - n_above**2
