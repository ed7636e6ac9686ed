"""The paper's algorithm, from a conditioned recording to a tree."""

from __future__ import annotations

from dataclasses import dataclass
from math import comb

import numpy as np

from .._data.nodes import Nodes
from .._data.recording import Recording
from .._graph.edges import Edges, components
from .._graph.rivals import contenders
from .._graph.spanning import forests_of_matrix, forests_of_tiles
from .._search.all_pairs import as_matrix, information_rates
from .._search.choice import Choices, choose_plan, reconsider_plan
from .._search.listed_pairs import gaussian_p_values
from .._search.weight import EdgeWeight
from .._spectra.cross_spectra import CrossSpectra
from .._spectra.plan import Plan
from .._spectra.rates import information_rate
from .._spectra.routes import cross_spectra
from .._spectra.segments import Segments
from .._utils.arrays import Floats, Ints
from .._utils.validation import warn
from .._utils.workers import Workers

_CLEAR_P_VALUE = 1e-3  # an edge above it may be a stand-in for one that is too slow to show
_REACH_OF_CHANCE = 5  # standard deviations by which a contender may fall short
_COPY = 1e-11  # 1 - coherence: only rounding tells such channels apart, even in float32
_MOST_COPIES_NAMED = 10


@dataclass(frozen=True)
class SpectralTree:
    """A maximum spanning forest over the channels of a recording.

    Attributes
    ----------
    segments : Segments
    weight : EdgeWeight
    edges, rivals : Edges
        The forest, and that of the pairs outside it.
    spectra : CrossSpectra
        Of the edges.
    matrix : ndarray of shape (n_channels, n_channels), or None
        The weights of all pairs, if they were kept.
    n_plans : int
        Those that were tried.
    """

    segments: Segments
    weight: EdgeWeight
    edges: Edges
    rivals: Edges
    spectra: CrossSpectra
    matrix: Floats | None
    n_plans: int

    @property
    def plan(self) -> Plan:
        """The plan that was chosen."""
        return self.segments.plan

    @property
    def n_tests(self) -> int:
        """The pairs, times the plans that were tried."""
        return max(comb(self.segments.n_channels, 2), 1) * self.n_plans

    def contenders(self, per_node: int) -> Edges:
        """Return the tree's pairs, and up to `per_node` that chance could have put in it."""
        assert self.matrix is not None
        if len(self.edges.pairs) == 0:
            return self.edges
        # The root of a rate has about the same noise at any strength: the part that a strong pair
        # gets from the number of rows, and a little of an independent pair's.
        count = np.median(self.spectra.count)
        noise = (count * self.plan.step) ** -0.5 + np.sqrt(self.plan.noise(count)) / 4
        pairs = contenders(self.matrix, self.edges, _REACH_OF_CHANCE * noise, per_node)
        return Edges(pairs, self.matrix[pairs[:, 0], pairs[:, 1]])


def find_tree(
    recording: Recording,
    choices: Choices,
    observed: Floats,
    workers: Workers,
    *,
    debias: bool,
    keep_matrix: bool,
) -> SpectralTree:
    """Choose a plan, and take the paper's six steps. `observed` and `debias` are `EdgeWeight`'s."""
    n_channels = recording.n_channels

    def chow_liu(plan: Plan) -> SpectralTree:
        segments = Segments.of(recording, plan, workers)  # step 1
        spectra = cross_spectra(segments, workers)  # steps 2 and 3
        weight = EdgeWeight(plan, segments.count, observed, debias)
        rates = information_rates(spectra, weight, thin_first=not keep_matrix)  # steps 4 and 5
        if keep_matrix:  # step 6
            matrix = as_matrix(rates, n_channels)
            edges, rivals = forests_of_matrix(matrix)
        else:
            matrix = None
            edges, rivals = forests_of_tiles(rates, n_channels)
        of_edges = spectra.of_pairs(edges.pairs)
        return SpectralTree(segments, weight, edges, rivals, of_edges, matrix, choices.count)

    tree = chow_liu(choose_plan(recording, choices, workers))
    if len(choices.lengths) == 1:
        return tree
    clear = gaussian_p_values(tree.spectra, tree.plan, tree.n_tests) < _CLEAR_P_VALUE
    plan = reconsider_plan(recording, choices, tree.plan, tree.edges.keep(clear), workers)
    if plan == tree.plan:
        return tree
    del tree  # and its matrix, before another is made
    return chow_liu(plan)


def warn_of_oddities(tree: SpectralTree, nodes: Nodes) -> None:
    """Warn of channels that are copies, and of those that nothing could be joined to."""
    if len(copies := _copies(tree)):
        names = "; ".join(nodes.name(pair) for pair in copies[:_MOST_COPIES_NAMED])
        warn(
            f"These columns are copies of each other but for scale: {names}. Consider dropping one."
        )
    pairs, n_channels = tree.edges.pairs, tree.segments.n_channels
    if len(pairs) < n_channels - 1:
        group = components(pairs, n_channels)
        apart = np.flatnonzero(group != np.bincount(group).argmax())
        warn(
            f"Not joined to the other channels: {nodes.name(apart)}. They are observed together "
            f"with them for fewer than 2 segments of {tree.plan.length} rows."
        )


def _copies(tree: SpectralTree) -> Ints:
    weights = tree.plan.weights
    rate_of_a_copy = -np.log(_COPY) * weights.sum()
    suspects = np.flatnonzero(tree.edges.weights > rate_of_a_copy / 2)  # whatever their bias
    if len(suspects):
        coherence = abs(tree.spectra.keep(suspects).coherency()) ** 2
        suspects = suspects[information_rate(coherence, weights) > rate_of_a_copy]
    return tree.edges.pairs[suspects]
