"""From a surveyed recording to a spectral tree: as the paper conditions it, or robustly."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._conditioning.conditioner import Conditioner, RobustConditioner, hold_if_small
from .._data.nodes import Nodes
from .._data.recording import Recording
from .._data.survey import Survey
from .._search.choice import Choices, choose_plan
from .._utils.workers import Workers
from .neighbour_fill import Neighbours, fill_from, neighbours_if_needed
from .tree import SpectralTree, find_tree

# The first fills come from spectra that the old ones had capped. They are made again as long as
# that keeps lifting the typical rate by this many nats.
_MOST_FILL_ROUNDS, _LARGE_LIFT = 4, 0.4


class Outcome(NamedTuple):
    """A tree, the conditioner that it was found with, and the edges that filled its gaps."""

    tree: SpectralTree
    conditioner: Conditioner
    neighbours: Neighbours | None


def find_plain_tree(
    survey: Survey, nodes: Nodes, choices: Choices, workers: Workers, *, keep_matrix: bool
) -> Outcome:
    """Find the tree as the paper does. The mean is that of the rows in segments, so plan first."""
    roughly_centered = Conditioner.of(survey, nodes.columns).apply(survey.view_of(nodes))
    plan, runs = choose_plan(roughly_centered, choices, workers), survey.recording.runs
    in_segments = runs.cover(slice(0, plan.n_segments(runs)), plan.length, plan.step)
    survey = survey.during(in_segments, workers)
    conditioner = Conditioner.of(survey, nodes.columns)
    tree = find_tree(
        conditioner.apply(survey.view_of(nodes)),
        Choices(plan, [plan.length]),
        np.ones(len(nodes.channels)),
        workers,
        debias=False,
        keep_matrix=keep_matrix,
    )
    return Outcome(tree, conditioner, None)


def find_robust_tree(
    recording: Recording,
    conditioner: RobustConditioner,
    choices: Choices,
    workers: Workers,
    *,
    keep_matrix: bool,
) -> Outcome:
    """Find the tree of an unconditioned recording, and again if better fills could change it."""

    def search(conditioner: RobustConditioner) -> SpectralTree:
        conditioned = hold_if_small(conditioner.apply(recording), workers)
        observed = conditioner.observed
        return find_tree(
            conditioned, choices, observed, workers, debias=True, keep_matrix=keep_matrix
        )

    outcome = Outcome(search(conditioner), conditioner, None)
    for _ in range(_MOST_FILL_ROUNDS):
        neighbours = neighbours_if_needed(outcome.tree, conditioner)
        if neighbours is None:
            break
        typical_rate = np.median(outcome.tree.edges.weights)
        del outcome  # and its matrix, before another is made
        filled = conditioner.with_fills(fill_from(neighbours, conditioner, recording, workers))
        outcome = Outcome(search(filled), filled, neighbours)
        if np.median(outcome.tree.edges.weights) < typical_rate + _LARGE_LIFT:
            break
    return outcome
