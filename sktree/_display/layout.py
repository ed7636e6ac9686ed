"""Where to draw the nodes of a forest."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from .._arrays import Floats, Ints
from .._graphs.spanning import components, graph, rooted

_REFINED = 1000  # nodes up to which a tree's drawing is evened out


def tree_order(pairs: Ints, n_nodes: int) -> Ints:
    """Order the nodes so that every branch is contiguous, with the largest tree first."""
    order, parent, size = _from_centers(pairs, n_nodes)
    place, free = np.zeros((2, n_nodes + 1), dtype=np.intp)
    for node in _small_branches_first(order, parent, size):
        place[node] = free[parent[node]]
        free[parent[node]] += size[node]
        free[node] = place[node] + 1
    return np.argsort(place[:-1])


def layout(pairs: Ints, n_nodes: int) -> Floats:
    """Return positions, shape (n_nodes, 2), in which an edge is about 1 long."""
    label, xy = components(pairs, n_nodes), _fan_out(pairs, n_nodes)
    links = graph(pairs, n_nodes).tocsr()
    trees = sorted(np.split(np.argsort(label), np.cumsum(np.bincount(label))[:-1]), key=len)[::-1]
    for nodes in trees:
        if 2 < len(nodes) <= _REFINED:
            hops = csgraph.shortest_path(links[nodes][:, nodes], directed=False, unweighted=True)
            xy[nodes] = _push_apart(_even_out(xy[nodes], hops), np.argwhere(np.triu(hops == 1)))
        centered = xy[nodes] - xy[nodes].mean(axis=0)
        xy[nodes] = centered @ np.linalg.eigh(centered.T @ centered)[1][:, ::-1]  # lying flat
        xy[nodes] -= xy[nodes].min(axis=0)

    # Trees go on shelves, largest first.
    boxes = np.array([xy[nodes].max(axis=0) + 1 for nodes in trees])
    width = max(boxes[:, 0].max(), np.sqrt(1.8 * boxes.prod(axis=1).sum()))
    x = top = height = 0.0
    for nodes, box in zip(trees, boxes, strict=True):
        if x + box[0] > width + 1e-9:
            x, top, height = 0, top - height, 0
        xy[nodes] += x, top - box[1]
        x, height = x + box[0], max(height, box[1])
    return xy


def label_sides(xy: Floats, pairs: Ints, boxes: Floats, gap: float) -> Ints:
    """Put each label, a box (width, height), on the side of its node where it covers least.

    Returns each side as a step (x, y) of -1, 0 or 1.
    """
    sides = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
    marks = np.r_[xy, _along(xy, pairs, 9)]
    harm = np.where(np.arange(len(marks)) < len(xy), 6.0, 1.0)
    centers, chosen = np.full_like(xy, np.inf), np.zeros(len(xy), dtype=np.intp)
    for node in [*range(len(xy))] * 2:  # the second round sees every other label
        half, centers[node] = boxes[node] / 2, np.inf
        options = xy[node] + sides * (half + gap / np.hypot(*sides.T)[:, None])
        covered = (abs(marks - options[:, None]) < half + gap / 3).all(axis=2) @ harm
        overlap = np.maximum(half + boxes / 2 - abs(centers - options[:, None]), 0).prod(axis=2)
        chosen[node] = np.argmin(covered + 10 * np.sqrt(overlap).sum(axis=1) / boxes[node, 1])
        centers[node] = options[chosen[node]]
    return sides[chosen]


def _along(xy: Floats, pairs: Ints, n: int) -> Floats:
    """Return `n` points inside each edge."""
    share = np.linspace(0, 1, n + 2)[1:-1, None]
    return (xy[pairs[:, None, 0]] * (1 - share) + xy[pairs[:, None, 1]] * share).reshape(-1, 2)


def _from_centers(pairs: Ints, n_nodes: int) -> tuple[Ints, Ints, Ints]:
    """Root each tree where no branch has over half its nodes. Returns order, parents and sizes."""

    def sizes(order: Ints, parent: Ints) -> Ints:
        size = np.ones(n_nodes + 1, dtype=np.intp)
        for node in order[::-1]:
            size[parent[node]] += size[node]
        return size[:-1]

    label, size = components(pairs, n_nodes), sizes(*rooted(pairs, n_nodes))
    heavy = np.flatnonzero(2 * size > np.bincount(label)[label])
    heavy = heavy[np.argsort(size[heavy], kind="stable")]
    order, parent = rooted(pairs, n_nodes, heavy[np.unique(label[heavy], return_index=True)[1]])
    return order, parent, sizes(order, parent)


def _small_branches_first(order: Ints, parent: Ints, size: Ints) -> Ints:
    """Keep parents before children, but put large trees and small branches first."""
    depth = np.zeros(len(order) + 1, dtype=np.intp)
    for node in order:
        depth[node] = depth[parent[node]] + 1
    return np.lexsort((np.where(parent < 0, -size, size), depth[:-1]))


def _fan_out(pairs: Ints, n_nodes: int) -> Floats:
    """Give each branch a wedge in proportion to its size, so that no edges cross."""
    order, parent, size = _from_centers(pairs, n_nodes)
    z, (free, share) = np.zeros(n_nodes, dtype=complex), np.zeros((2, n_nodes))
    for node in order:
        above, wedge = parent[node], 2 * np.pi
        if above >= 0:
            wedge, free[node] = share[above] * size[node], free[above]
            free[above] += wedge
            z[node] = z[above] + np.exp(1j * (free[node] + wedge / 2))
        share[node] = wedge / max(size[node] - 1, 1)
    return np.c_[z.real, z.imag]


def _even_out(xy: Floats, hops: Floats) -> Floats:
    """Move nodes until their distances follow the hops between them (stress majorization)."""
    # Long paths are drawn a little short, which curls up a chain that would leave the page.
    target = np.where(hops > 12, 12 * (hops / 12) ** 0.4, hops)
    weight = 1 / np.where(hops > 0, target, np.inf) ** 2
    inverse = np.linalg.inv(np.diag(weight.sum(axis=1)) - weight + 1 / len(xy))
    xy = xy + 1e-3 * xy[:, ::-1] ** 2  # a straight line would stay one
    for _ in range(150):
        pull = weight * target / np.maximum(cdist(xy, xy), 1e-9)
        xy = inverse @ (pull.sum(axis=1)[:, None] * xy - pull @ xy)
    return xy


def _push_apart(xy: Floats, pairs: Ints) -> Floats:
    """Let nodes repel the nodes, and the edges, that crowd them."""
    rest = np.linalg.norm(xy[pairs[:, 0]] - xy[pairs[:, 1]], axis=1, keepdims=True)
    ends = np.r_[np.c_[np.arange(len(xy)), np.arange(len(xy))], np.repeat(pairs, 5, axis=0)]
    for _ in range(120):
        marks, move = np.r_[xy, _along(xy, pairs, 5)], np.zeros_like(xy)
        near = KDTree(xy).sparse_distance_matrix(KDTree(marks), 0.7, output_type="ndarray")
        near = near[(ends[near["j"]] != near["i"][:, None]).all(axis=1)]
        i, j, distance = near["i"], near["j"], near["v"][:, None]
        reach = np.where(j < len(xy), 0.7, 0.35)[:, None]
        push = (xy[i] - marks[j]) / (distance + 1e-9) * np.maximum(reach - distance, 0) / 4
        step = xy[pairs[:, 1]] - xy[pairs[:, 0]]
        pull = step * (1 - rest / np.linalg.norm(step, axis=1, keepdims=True)) / 20
        for nodes, force in ((i, push), (ends[j, 0], -push / 2), (ends[j, 1], -push / 2)):
            np.add.at(move, nodes, force)
        np.add.at(move, pairs, np.stack([pull, -pull], axis=1))
        xy = xy + np.clip(move, -0.05, 0.05)
    return xy
