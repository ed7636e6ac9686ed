"""From a surveyed recording to a spectral tree: as the paper conditions it, or robustly."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from .._conditioning.conditioner import Conditioner, RobustConditioner, hold_if_small
from .._data.nodes import Nodes
from .._data.recording import Recording
from .._data.survey import Survey
from .._search.choice import Choices, choose_plan
from .._utils.workers import Workers
from .drivers.removal import Drivers
from .drivers.search import count_drivers, find_drivers
from .neighbour_fill import Neighbours, fill_from, neighbours_if_needed
from .tree import Rules, SpectralTree, find_tree

# The first fills come from spectra that the old ones had capped. They are made again as long as
# that keeps lifting the typical rate by this many nats.
_MOST_FILL_ROUNDS, _LARGE_LIFT = 4, 0.4


class Outcome(NamedTuple):
    """A tree, its conditioner, the edges that filled its gaps, and the drivers taken out."""

    tree: SpectralTree
    conditioner: Conditioner
    neighbours: Neighbours | None
    drivers: Drivers | None = None


def find_plain_tree(survey: Survey, nodes: Nodes, rules: Rules, workers: Workers) -> Outcome:
    """Find the tree as the paper does. The mean is that of the rows in segments, so plan first."""
    roughly_centered = Conditioner.of(survey, nodes.columns).apply(survey.view_of(nodes))
    plan, runs = choose_plan(roughly_centered, rules.choices, workers), survey.recording.runs
    in_segments = runs.cover(slice(0, plan.n_segments(runs)), plan.length, plan.step)
    survey = survey.during(in_segments, workers)
    conditioner = Conditioner.of(survey, nodes.columns)
    recording = conditioner.apply(survey.view_of(nodes))
    settled = replace(rules, choices=Choices(plan, [plan.length]))
    tree = find_tree(recording, settled, np.ones(len(nodes.channels)), workers)
    return Outcome(replace(tree, rules=rules), conditioner, None)  # all plans tried count as tests


def find_robust_tree(
    recording: Recording, conditioner: RobustConditioner, rules: Rules, workers: Workers
) -> Outcome:
    """Find the tree of an unconditioned recording, and again if better fills could change it."""

    def search(conditioner: RobustConditioner) -> SpectralTree:
        conditioned = hold_if_small(conditioner.apply(recording), workers)
        return find_tree(conditioned, rules, conditioner.observed, workers)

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


def without_drivers(
    outcome: Outcome, n_drivers: int | Literal["auto"], workers: Workers
) -> Outcome:
    """Take any drivers out of the recording of a first tree, and find the tree of what is left."""
    first, conditioner, neighbours, _ = outcome
    count = count_drivers(first, workers) if n_drivers == "auto" else int(n_drivers)
    if count == 0:
        return outcome
    recording, rules, observed = first.segments.recording, first.rules, first.weight.observed
    drivers = find_drivers(first, count, workers)
    del outcome, first  # and their matrix, before another is made
    recording = hold_if_small(drivers.remove(recording, workers), workers)
    return Outcome(find_tree(recording, rules, observed, workers), conditioner, neighbours, drivers)
