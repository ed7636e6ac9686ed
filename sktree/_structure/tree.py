"""The paper's algorithm, from a conditioned recording to a tree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from .._data.nodes import Nodes
from .._data.recording import Recording
from .._graph.constraints import Constraints
from .._graph.edges import Edges, Forests, components, distinct
from .._graph.rivals import contenders
from .._graph.spanning import (
    forests_of_list,
    forests_of_matrix,
    forests_of_tiles,
    taken_out,
    with_required,
)
from .._search.all_pairs import as_matrix, information_rates
from .._search.choice import Choices, choose_plan, reconsider_plan
from .._search.listed_pairs import gaussian_p_values, listed_weights
from .._search.weight import EdgeWeight
from .._spectra.cross_spectra import CrossSpectra
from .._spectra.plan import Plan
from .._spectra.rates import information_rate
from .._spectra.routes import cross_spectra, spectra_of_pairs
from .._spectra.segments import Segments
from .._utils.arrays import Floats, Ints
from .._utils.validation import warn
from .._utils.workers import Workers

_CLEAR_P_VALUE = 1e-3  # an edge above it may be a stand-in for one that is too slow to show
_REACH_OF_CHANCE = 5  # standard deviations by which a contender may fall short
_PAIRS_PER_LISTED = 100  # of all, which cost about as much in tiles as one does from a list
_COPY = 1e-11  # 1 - coherence: only rounding tells such channels apart, even in float32
_MOST_COPIES_NAMED = 10


@dataclass(frozen=True)
class Rules:
    """What a search for a tree is told.

    Attributes
    ----------
    choices : Choices
    constraints : Constraints
    debias : bool
        As for `EdgeWeight`.
    keep_matrix : bool
        Whether to keep the weights of all pairs.
    """

    choices: Choices
    constraints: Constraints
    debias: bool
    keep_matrix: bool


@dataclass(frozen=True)
class SpectralTree:
    """A maximum spanning forest over the channels of a recording, within the constraints.

    Attributes
    ----------
    segments : Segments
    weight : EdgeWeight
    rules : Rules
    edges : Edges
    free : Forests
        What the data would have chosen if no edge were required, and its rivals.
    spectra : CrossSpectra
        Of the edges.
    matrix : ndarray of shape (n_channels, n_channels), or None
        The weights of all allowed pairs, if they were kept, and -inf for the rest.
    """

    segments: Segments
    weight: EdgeWeight
    rules: Rules
    edges: Edges
    free: Forests
    spectra: CrossSpectra
    matrix: Floats | None

    @property
    def plan(self) -> Plan:
        """The plan that was chosen."""
        return self.segments.plan

    @property
    def n_pairs(self) -> int:
        """The pairs that could have been edges."""
        return max(self.rules.constraints.n_pairs, 1)

    @property
    def n_tests(self) -> int:
        """Those pairs, times the plans that were tried."""
        return self.n_pairs * self.rules.choices.count

    def contenders(self, per_node: int, reach: float = _REACH_OF_CHANCE) -> Edges:
        """Return the tree's pairs, and up to `per_node` within `reach` standard deviations."""
        assert self.matrix is not None
        if len(self.edges.pairs) == 0:
            return self.edges
        # The root of a rate has about the same noise at any strength: the part that a strong pair
        # gets from the number of rows, and a little of an independent pair's.
        count = np.median(self.spectra.count)
        n_rows = count / self.plan.n_tapers * self.plan.step
        noise = n_rows**-0.5 + np.sqrt(self.plan.noise(count)) / 4
        with taken_out(self.rules.constraints.excluded, self.matrix):
            pairs = contenders(self.matrix, self.free.tree, reach * noise, per_node)
        pairs = distinct(np.concatenate([pairs, self.edges.pairs]))
        return Edges(pairs, self.matrix[pairs[:, 0], pairs[:, 1]])


class _Spanned(NamedTuple):
    """The forests of the permitted pairs, any matrix, and a way to the spectra of a few pairs."""

    free: Forests
    matrix: Floats | None
    spectra_of: Callable[[Ints], CrossSpectra]


def find_tree(
    recording: Recording, rules: Rules, observed: Floats, workers: Workers
) -> SpectralTree:
    """Choose a plan, and take the paper's six steps. `observed` is as for `EdgeWeight`."""
    choices, constraints, n_channels = rules.choices, rules.constraints, recording.n_channels
    few_allowed = _PAIRS_PER_LISTED * constraints.n_pairs < n_channels**2 / 2
    span = _span_allowed if few_allowed and constraints.allowed is not None else _span_all

    def chow_liu(plan: Plan) -> SpectralTree:
        segments = Segments.of(recording, plan, workers)  # step 1
        weight = EdgeWeight(plan, segments.count, observed, rules.debias)
        free, matrix, spectra_of = span(segments, weight, rules, workers)  # steps 2 to 6
        edges = free.tree
        if len(constraints.required):
            required = listed_weights(segments, distinct(constraints.required), weight, workers)
            edges = with_required(required, edges, n_channels)
        return SpectralTree(segments, weight, rules, edges, free, spectra_of(edges.pairs), matrix)

    tree = chow_liu(choose_plan(recording, choices, workers))
    if len(choices.lengths) == 1:
        return tree
    clear = gaussian_p_values(tree.spectra, tree.plan, tree.n_tests) < _CLEAR_P_VALUE
    plan = reconsider_plan(recording, choices, tree.plan, tree.edges.keep(clear), workers)
    if plan == tree.plan:
        return tree
    del tree  # and its matrix, before another is made
    return chow_liu(plan)


def _span_all(segments: Segments, weight: EdgeWeight, rules: Rules, workers: Workers) -> _Spanned:
    constraints, n_channels = rules.constraints, segments.n_channels
    spectra = cross_spectra(segments, workers)  # steps 2 and 3
    rates = information_rates(spectra, weight, thin_first=not rules.keep_matrix)  # steps 4 and 5
    if not rules.keep_matrix:  # step 6
        free = forests_of_tiles(rates, n_channels, constraints.permit)
        return _Spanned(free, None, spectra.of_pairs)
    matrix = as_matrix(rates, n_channels)
    if (allowed := constraints.allowed) is not None:
        _hold_only(Edges(allowed, matrix[allowed[:, 0], allowed[:, 1]]), matrix)
    with taken_out(constraints.excluded, matrix):
        return _Spanned(forests_of_matrix(matrix), matrix, spectra.of_pairs)


def _span_allowed(
    segments: Segments, weight: EdgeWeight, rules: Rules, workers: Workers
) -> _Spanned:
    constraints, n_channels = rules.constraints, segments.n_channels
    assert constraints.allowed is not None
    allowed = listed_weights(segments, constraints.allowed, weight, workers)
    free = forests_of_list(allowed.keep(constraints.permit(allowed.pairs)), n_channels)
    matrix = _hold_only(allowed, np.empty((n_channels, n_channels))) if rules.keep_matrix else None
    return _Spanned(free, matrix, partial(spectra_of_pairs, segments, workers=workers))


def _hold_only(edges: Edges, matrix: Floats) -> Floats:
    first, second = edges.pairs.T
    matrix.fill(-np.inf)
    matrix[first, second] = matrix[second, first] = edges.weights
    return matrix


def warn_of_oddities(tree: SpectralTree, nodes: Nodes) -> None:
    """Warn of channels that are copies, and of those that nothing could be joined to."""
    if len(copies := _copies(tree)):
        names = "; ".join(nodes.name(pair) for pair in copies[:_MOST_COPIES_NAMED])
        warn(
            f"These columns are copies of each other but for scale: {names}. Consider dropping one."
        )
    if len(apart := _unjoined(tree)):
        warn(
            f"Not joined to the other channels: {nodes.name(apart)}. They are observed together "
            f"with them for fewer than 2 segments of {tree.plan.length} rows."
        )


def _unjoined(tree: SpectralTree) -> Ints:
    """Return the channels that a permitted pair could have joined to a larger tree."""
    pairs, constraints = tree.edges.pairs, tree.rules.constraints
    if len(pairs) >= constraints.n_nodes - 1:
        return np.empty(0, dtype=np.intp)
    group = components(pairs, constraints.n_nodes)
    size = np.bincount(group)
    if constraints.allowed is None:
        largest = size.argmax()
        ends = group[constraints.excluded]
        n_excluded = np.bincount(ends[(ends == largest).sum(axis=1) == 1].ravel(), None, len(size))
        is_apart = (n_excluded < size * size[largest]) & (np.arange(len(size)) != largest)
        return np.flatnonzero(is_apart[group])
    ends = group[constraints.allowed[constraints.permit(constraints.allowed)]]
    first, second = ends[ends[:, 0] != ends[:, 1]].T
    return np.flatnonzero(np.isin(group, np.where(size[first] < size[second], first, second)))


def _copies(tree: SpectralTree) -> Ints:
    weights = tree.plan.weights
    rate_of_a_copy = -np.log(_COPY) * weights.sum()
    suspects = np.flatnonzero(tree.edges.weights > rate_of_a_copy / 2)  # whatever their bias
    if len(suspects):
        coherence = abs(tree.spectra.keep(suspects).coherency()) ** 2
        suspects = suspects[information_rate(coherence, weights) > rate_of_a_copy]
    return tree.edges.pairs[suspects]
