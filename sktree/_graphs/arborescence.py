"""The maximum spanning arborescence of a sparse directed graph."""

from __future__ import annotations

from heapq import heapify, heappop, heappush

import numpy as np

from .._arrays import Floats, Ints
from .spanning import find


def arborescence(arcs: Ints, weights: Floats, n_nodes: int) -> Ints:
    """Return the positions of the heaviest (parent, child) arcs that leave the fewest roots.

    This is the Chu-Liu/Edmonds algorithm in Tarjan's form: each node takes its best incoming
    arc, and a cycle becomes one new node, which chooses again.
    """
    # Every node can also hang from an extra root, at a cost above any gain.
    root, price = n_nodes, 2 * float(abs(weights).sum()) + 1
    tail = [*arcs[:, 0].tolist(), *[root] * n_nodes]
    head = [*arcs[:, 1].tolist(), *range(n_nodes)]
    heaps: list[list[tuple[float, int]]] = [[] for _ in range(n_nodes + 1)]
    for arc, cost in enumerate([*(-weights).tolist(), *[price] * n_nodes]):
        heaps[head[arc]].append((cost, arc))
    for heap in heaps:
        heapify(heap)

    leader = list(range(n_nodes + 1))
    paid = [0.0] * (n_nodes + 1)  # what a node's chosen arc costs, on the scale of its heap
    chosen: dict[int, int] = {}
    inside: dict[int, int] = {}
    done = {root}

    def contract(cycle: list[int]) -> int:
        new, largest = len(leader), max(cycle, key=lambda node: len(heaps[node]))
        for node in cycle:
            leader[node] = inside[node] = new
            if node != largest:
                for cost, arc in heaps[node]:
                    heappush(heaps[largest], (cost - paid[node] + paid[largest], arc))
                heaps[node] = []
        leader.append(new)
        heaps.append(heaps[largest])
        paid.append(0.0)
        return new

    for start in range(n_nodes):
        node = find(leader, start)
        path: list[int] = []
        while node not in done:
            if node in chosen:
                first = path.index(node)
                node, path = contract(path[first:]), path[:first]
            cost, arc = heappop(heaps[node])
            while find(leader, tail[arc]) == node:
                cost, arc = heappop(heaps[node])
            chosen[node], paid[node] = arc, cost
            path.append(node)
            node = find(leader, tail[arc])
        done.update(path)

    # The arc that enters a cycle replaces the choice of every node on its way in.
    kept, replaced = [], set()
    for node in sorted(chosen, reverse=True):
        if node not in replaced:
            kept.append(chosen[node])
            inner = head[chosen[node]]
            while inner != node:
                replaced.add(inner)
                inner = inside[inner]
    return np.array(sorted(arc for arc in kept if arc < len(arcs)), dtype=np.intp)
