"""Weigh the candidate arcs, choose a tree of them and give it a root.

A fit and its resamples take the same three steps. `weights` has one entry for each arc, in nats
over the whole recording.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._data.recording import Recording
from ..._graph.arborescence import arborescence
from ..._search.weight import make_up_for_fills
from ..._utils.arrays import Floats, Ints
from ..._utils.workers import Workers
from ..tree import SpectralTree
from .candidates import Candidates
from .evidence import Evidence, evidence
from .lagged import over_grams

_SURELY_SHOWN = 4  # standard deviations below its spectral rate, which a pair surely has
_NOISE_FREE = 2  # nats: a coherence of 0.98 at a typical frequency
_MOST_PENALTY = 15  # nats: odds of millions to one, yet less than any real edge is worth


def weigh(
    candidates: Candidates, recording: Recording, observed: Floats, workers: Workers
) -> Floats:
    """Return the evidence for each arc. `observed` is as for `EdgeWeight`."""
    ends, lags = candidates.ends, candidates.lags
    if len(ends) == 0:
        return np.empty(0)
    groups = over_grams(partial(evidence, width=lags.width), recording, ends, lags, workers)
    table = Evidence(*map(np.concatenate, zip(*groups, strict=True)))
    to_all_rows = recording.n_rows / np.maximum(table.n_rows, 1)
    scale = make_up_for_fills(to_all_rows, observed, ends[:, 0], ends[:, 1])
    # A network's edges tend to be alike, so a first tree says which priors to favour.
    typical = arborescence(ends, table.average() * scale, recording.n_channels)
    return table.average(typical) * scale


def connect(candidates: Candidates, weights: Floats, screen: SpectralTree) -> Ints:
    """Return one arc for each pair of the tree.

    This is the heaviest arborescence, with two allowances for networks that don't follow the
    model, where short filters and a single parent would lead to the wrong neighbours.
    """
    arcs = np.arange(len(weights))
    better_way = np.maximum(weights, weights[candidates.reverse(arcs)])

    # Dependence that the spectra clearly show counts, even if no one-way filter explains it.
    shown = _shown_by_spectra(candidates, better_way[: len(arcs) // 2], screen)
    strength = np.maximum(better_way, shown[candidates.pair(arcs)])

    # Where flows merge, some arc must point the wrong way. That can cost only so much.
    penalty = np.minimum(better_way - weights, _MOST_PENALTY)
    return arborescence(candidates.ends, strength - penalty, screen.segments.n_channels)


def _shown_by_spectra(candidates: Candidates, explained: Floats, screen: SpectralTree) -> Floats:
    """Return what each pair surely has, on the scale of `explained`: its better arc's weight."""
    noise = screen.plan.noise(candidates.spectra.count)
    rate = candidates.pairs.weights - _SURELY_SHOWN * noise
    shown = rate * screen.segments.recording.n_rows

    # Leakage caps the spectra of nearly noise-free pairs. Those that a filter does explain say by
    # how much, and without making up for it they would outrank better pairs that none explains.
    capped = (rate > _NOISE_FREE) & (explained > shown)
    return shown * np.median(explained[capped] / shown[capped]) if capped.any() else shown


def orient(candidates: Candidates, weights: Floats, chosen: Ints, n_channels: int) -> Ints:
    """Give each tree of the chosen pairs its best root. Returns the arcs, strongest first."""
    both_ways = np.concatenate([chosen, candidates.reverse(chosen)])
    chosen = both_ways[arborescence(candidates.ends[both_ways], weights[both_ways], n_channels)]
    return chosen[np.argsort(-weights[chosen], kind="stable")]
