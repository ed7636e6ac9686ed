"""The paper's algorithm from a conditioned recording to a tree, with the plan left to choose."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from ._arrays import Floats, Ints, beside
from ._checks import warn
from ._conditioning.apply import hold
from ._graphs.spanning import Edges, components, contenders, prim, two_forests
from ._input.read import Source
from ._recording import Recording
from ._report.significance import gaussian_p_values, p_values
from ._spectra.fourier import with_gains
from ._spectra.plan import Plan
from ._spectra.rates import raw_rates
from ._spectra.selection import Choices, choose, reconsider
from ._spectra.sums import Sums
from ._spectra.tiles import Tile, matrix, route
from ._workers import Workers

_HELD = 2**24  # values up to which a recording is conditioned once and kept


@dataclass(frozen=True)
class SpectralTree:
    """A maximum spanning forest over the channels of a recording.

    Attributes
    ----------
    recording : Recording
    plan : Plan
    tree : Edges
    sums : Sums
        The spectra of the tree's edges.
    others : ndarray of shape (n_channels, n_channels), or Edges
        The weights of all pairs, or only the spanning forest of those outside the tree.
    n_tests : int
        The pairs, times the plans that were tried.
    """

    recording: Recording
    plan: Plan
    tree: Edges
    sums: Sums
    others: Floats | Edges
    n_tests: int

    def p_values(self, pairs: Ints, sums: Sums) -> Callable[[Workers], Floats]:
        """Return the work that gives some pairs' p-values. It holds no matrix of rates."""
        return partial(p_values, sums, self.recording, self.plan, pairs, self.n_tests)

    def contenders(self, per_node: int) -> Ints:
        """Return the tree's pairs, and those that chance could have put in it."""
        assert not isinstance(self.others, Edges)
        if len(self.tree.pairs) == 0:
            return self.tree.pairs
        # A rate's noise is that of an independent pair, and a part that grows with its root.
        count = np.median(self.sums.count)
        noise = (count * self.plan.step) ** -0.5 + np.sqrt(self.plan.noise(count)) / 4
        return contenders(self.others, self.tree, noise, per_node)


def keep_if_small(recording: Recording, workers: Workers) -> Recording:
    """Condition a recording once and for all, if that takes little memory."""
    most = _HELD if recording.in_memory else _HELD // 8
    small = recording.runs.n_rows * len(recording.columns) <= most
    return hold(recording, workers) if small else recording


def find_tree(
    recording: Recording, choices: Choices, debias: bool, dense: bool, workers: Workers
) -> SpectralTree:
    """Choose a plan, estimate the rates of all pairs and span them."""
    n_channels = recording.n_channels

    def span(plan: Plan) -> SpectralTree:
        ready = with_gains(recording, plan, workers)
        spectra = route(ready, plan, debias, workers)
        tiles = _made_up(spectra.tiles(graded=not dense), recording.observed)
        others: Floats | Edges
        if dense:
            others = matrix(tiles, n_channels)
            tree = prim(others)
        else:
            tree, others = two_forests(tiles, n_channels)
        n_tests = max(n_channels * (n_channels - 1) // 2, 1) * choices.count
        return SpectralTree(ready, plan, tree, spectra.pairs(tree.pairs), others, n_tests)

    found = span(choose(recording, choices, workers))
    if len(choices.lengths) == 1:
        return found
    clear = found.tree.pairs[gaussian_p_values(found.sums, found.plan, found.n_tests) < 1e-3]
    plan = reconsider(recording, choices, found.plan, clear, workers)
    if plan == found.plan:
        return found
    del found
    return span(plan)


def _made_up(tiles: Iterator[Tile], observed: Floats | None) -> Iterator[Tile]:
    """Make up for filled samples, which carry no coupling, or a patchy hub would be bypassed."""
    for rows, columns, tile in tiles:
        if observed is not None:
            tile = tile / beside(tile, observed[rows, None]) / beside(tile, observed[columns])
        yield rows, columns, tile


def warn_of_oddities(found: SpectralTree, source: Source, columns: Ints) -> None:
    """Warn of channels that are copies, and of those that nothing could be joined to."""
    pairs, plan = found.tree.pairs, found.plan
    copied = -np.log(1e-11) * plan.weights.sum()  # the raw rate of a coherence of 1 - 1e-11
    strong = np.flatnonzero(found.tree.weights > copied / 2)
    if len(strong):
        strong = strong[raw_rates(found.sums.keep(strong), plan) > copied]
    if len(copies := pairs[strong]):
        names = "; ".join(source.name(columns[pair]) for pair in copies[:10])
        warn(
            f"These columns are copies of each other but for scale: {names}. Consider dropping one."
        )
    n_channels = found.recording.n_channels
    if len(pairs) < n_channels - 1:
        label = components(pairs, n_channels)
        apart = np.flatnonzero(label != np.bincount(label).argmax())
        warn(
            f"Not joined to the other channels: {source.name(columns[apart])}. They are observed "
            f"together with them for fewer than 2 segments of {plan.length} rows."
        )
