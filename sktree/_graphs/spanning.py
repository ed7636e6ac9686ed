"""Maximum spanning forests, and what they say about the pairs that were left out.

A weight of -inf means that the pair can't be an edge.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array, csgraph

from .._arrays import Array, Bools, Floats, Ints, namespace, slices, to_host


class Edges(NamedTuple):
    """Pairs of nodes, shape (n_edges, 2), and their weights."""

    pairs: Ints
    weights: Floats

    def keep(self, which: Bools | Ints) -> Edges:
        """Return some of the edges."""
        return Edges(self.pairs[which], self.weights[which])

    def in_order(self) -> Edges:
        """Put the lower node first and the heaviest edge first. Ties go to the lower nodes."""
        pairs = np.sort(self.pairs, axis=1)
        order = np.lexsort((pairs[:, 1], pairs[:, 0], -self.weights))
        return Edges(pairs[order], self.weights[order])

    @staticmethod
    def join(parts: Iterable[Edges]) -> Edges:
        """Concatenate lists of edges."""
        return Edges(*map(np.concatenate, zip(_NO_EDGES, *parts, strict=True)))


_NO_EDGES = Edges(np.empty((0, 2), dtype=np.intp), np.empty(0))


def prim(weights: Floats, without: Ints | None = None) -> Edges:
    """Return the maximum spanning forest of a symmetric matrix, leaving out the given pairs."""
    n_nodes = len(weights)
    banned = None if without is None else graph(np.r_[without, without[:, ::-1]], n_nodes).tocsr()
    best, parent = np.full(n_nodes, -np.inf), np.zeros(n_nodes, dtype=np.intp)
    free, joined = np.ones(n_nodes, dtype=bool), np.full(n_nodes, -np.inf)
    for _ in range(n_nodes):
        node = best.argmax()
        if not free[node]:
            node = free.argmax()
        joined[node], best[node], free[node] = best[node], -np.inf, False
        closer = (weights[node] > best) & free
        if banned is not None:
            closer[banned.indices[banned.indptr[node] : banned.indptr[node + 1]]] = False
        np.copyto(best, weights[node], where=closer)
        parent[closer] = node
    edges = Edges(np.column_stack([parent, np.arange(n_nodes)]), joined)
    return edges.keep(joined > -np.inf).in_order()


def kruskal(pairs: Ints, n_nodes: int) -> Bools:
    """Mark the pairs that make the spanning forest, when earlier pairs are preferred."""
    chosen = np.zeros(len(pairs), dtype=bool)
    chosen[csgraph.minimum_spanning_tree(graph(pairs, n_nodes)).data.astype(np.intp) - 1] = True
    return chosen


def components(pairs: Ints, n_nodes: int) -> Ints:
    """Label each node with its connected component."""
    return csgraph.connected_components(graph(pairs, n_nodes), directed=False)[1]


def two_forests(tiles: Iterable[tuple[slice, slice, Array]], n_nodes: int) -> tuple[Edges, Edges]:
    """Return the maximum spanning forest, and that of the other pairs, from tiles of weights.

    A pair that closes a cycle in both forests as its lightest edge can never enter either, so
    memory stays in proportion to the nodes and the result is exact.
    """
    first = second = _NO_EDGES
    bottleneck = Bottlenecks(second, n_nodes)
    waiting: list[Edges] = []
    n_waiting = 0

    def merge() -> tuple[Edges, Edges]:
        edges = Edges.join([first, second, *waiting]).in_order()
        chosen = kruskal(edges.pairs, n_nodes)
        rest = edges.keep(~chosen)
        return edges.keep(chosen), rest.keep(kruskal(rest.pairs, n_nodes))

    for rows, columns, tile in tiles:
        xp = namespace(tile)
        flat = xp.reshape(tile, (-1,))
        (found,) = xp.nonzero(flat >= max(bottleneck.least, -sys.float_info.max))
        if found.shape[0] == 0:
            continue
        i, j = np.divmod(to_host(found), tile.shape[1])
        i, j, weights = i + rows.start, j + columns.start, to_host(xp.take(flat, found))
        useful = (i < j) & (weights >= bottleneck(i, j))
        waiting.append(Edges(np.column_stack([i, j]), weights).keep(useful))
        n_waiting += int(useful.sum())
        if n_waiting > 4 * n_nodes:
            first, second = merge()
            bottleneck, waiting, n_waiting = Bottlenecks(second, n_nodes), [], 0
    return merge()


class Bottlenecks:
    """Look up the lightest edge on the path between two nodes of a forest; -inf if there is none.

    Joining the nodes into a line, heaviest edge first, makes it the least weight between the
    two places on the line, which a table of minima over powers of two gives at once.
    """

    def __init__(self, forest: Edges, n_nodes: int) -> None:
        head, tail = list(range(n_nodes)), list(range(n_nodes))
        following, link = [-1] * n_nodes, [-np.inf] * n_nodes
        for (a, b), weight in zip(forest.pairs.tolist(), forest.weights.tolist(), strict=True):
            a, b = find(head, a), find(head, b)
            following[tail[a]], link[tail[a]] = b, weight
            head[b], tail[a] = a, tail[b]
        line = []
        for node in (node for node in range(n_nodes) if head[node] == node):
            while node >= 0:
                line.append(node)
                node = following[node]
        self._place = np.argsort(line)
        self._minima = np.tile(np.array(link)[line], (n_nodes.bit_length(), 1))
        for level in range(1, len(self._minima)):
            below, half = self._minima[level - 1], 1 << (level - 1)
            self._minima[level, :-half] = np.minimum(below[:-half], below[half:])
        self.least = float(self._minima[0, :-1].min(initial=np.inf))

    def __call__(self, i: Ints, j: Ints) -> Floats:
        a, b = self._place[i], self._place[j]
        low, high = np.minimum(a, b), np.maximum(a, b)
        level = np.maximum(np.frexp(high - low)[1] - 1, 0)
        return np.minimum(self._minima[level, low], self._minima[level, high - (1 << level)])


def contenders(weights: Floats, forest: Edges, noise: float, per_node: int) -> Ints:
    """Return the forest's pairs, and those that chance could have put in it.

    `noise` is the standard deviation of the square root of a weight. Each node keeps at most
    `per_node` pairs: those that fall least short.
    """
    n_nodes = len(weights)
    bottleneck, nodes = Bottlenecks(forest, n_nodes), np.arange(n_nodes)
    most = min(per_node, n_nodes - 1)
    found = [forest.pairs]
    for rows in slices(n_nodes, 2**17 // n_nodes):
        needed = bottleneck(nodes[rows, None], nodes)
        shortfall = np.sqrt(np.maximum(needed, 0)) - np.sqrt(np.maximum(weights[rows], 0))
        shortfall[weights[rows] == -np.inf] = np.inf
        best = np.argpartition(shortfall, most - 1, axis=1)[:, :most]
        i, k = np.nonzero(np.take_along_axis(shortfall, best, axis=1) < 5 * noise)
        found.append(np.column_stack([i + rows.start, best[i, k]]))
    return np.unique(np.sort(np.concatenate(found), axis=1), axis=0)


def rooted(pairs: Ints, n_nodes: int, roots: Ints | None = None) -> tuple[Ints, Ints]:
    """Return a forest's nodes in breadth-first order, and their parents: -1 for a root."""
    if roots is None:
        roots = np.unique(components(pairs, n_nodes), return_index=True)[1]
    # An extra node joins the trees, so that one search covers them all.
    joined = graph(np.r_[pairs, np.c_[np.full_like(roots, n_nodes), roots]], n_nodes + 1)
    order, parents = csgraph.breadth_first_order(joined, n_nodes, directed=False)
    return order[1:], np.where(parents == n_nodes, -1, parents)[:-1]


def replacements(forest: Ints, rivals: Edges, n_nodes: int) -> Ints:
    """For each edge, find the first rival that would reconnect its tree without it, or -1."""
    label, (order, parents) = components(forest, n_nodes), rooted(forest, n_nodes)
    rank, parent = np.argsort(order).tolist(), parents.tolist()
    top, rival_of = list(range(n_nodes)), np.full(n_nodes, -1)
    for number, (a, b) in enumerate(rivals.pairs.tolist()):
        while label[a] == label[b] and (a := find(top, a)) != (b := find(top, b)):
            lower = a if rank[a] > rank[b] else b
            rival_of[lower], top[lower] = number, parent[lower]
    return rival_of[np.where(parents[forest[:, 0]] == forest[:, 1], *forest.T)]


def find(leader: list[int], node: int) -> int:
    """Return the leader of a node in a union-find forest, and shorten the path to it."""
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


def graph(pairs: Ints, n_nodes: int) -> coo_array:
    """Return a sparse graph in which each pair's weight is its number, from 1."""
    numbers = np.arange(1.0, len(pairs) + 1)
    return coo_array((numbers, tuple(pairs.T.astype(np.int32))), shape=(n_nodes, n_nodes))
