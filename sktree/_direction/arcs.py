"""From a spectral screen to a directed tree: candidates, weights, directions and filters."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._arrays import Floats, Ints
from .._graphs.arborescence import arborescence
from .._recording import Recording
from .._report.edges import coherency, correlations, unwhitened_coherency
from .._spectra.plan import Plan
from .._spectra.rates import raw_rates
from .._spectra.sums import Sums
from .._spectra.tiles import streamed_pairs
from .._spectral import SpectralTree
from .._workers import Workers
from .evidence import Evidence, Regressions, evidence, regress
from .lagged import Lags, over_grams
from .prediction import Predictors

_WIDTH, _OWN = 32, 4  # lags of the parent and of the child that weigh an arc
_FILTER_WIDTHS, _FILTER_OWN = (96, 256), 8  # and that make its filter
_MOST_PENALTY = 15  # nats


class Candidates(NamedTuple):
    """(parent, child) pairs. Arc k + n is arc k reversed, and the first n have `sums`."""

    ends: Ints
    sums: Sums
    lags: Lags  # that weigh each arc
    span: Ints  # the first and last lag that clearly matter

    def reverse(self, arcs: Ints) -> Ints:
        """Return the positions of the opposite arcs."""
        return (arcs + len(self.ends) // 2) % max(len(self.ends), 1)

    def spectra(self, arcs: Ints) -> Sums:
        """Return the sums of the arcs' pairs, lower channel first."""
        return self.sums.keep(arcs % max(len(self.ends) // 2, 1))


def find_candidates(screen: SpectralTree, max_lag: int, workers: Workers) -> Candidates:
    """Return both directions of every pair that the screen could not rule out."""
    pairs = screen.contenders(per_node=int(np.clip(2**15 // screen.recording.runs.n_rows, 4, 20)))
    sums = streamed_pairs(screen.recording, screen.plan, pairs, workers)
    peak, span = _locate(sums, screen.plan, max_lag)
    width = min(_WIDTH, max_lag + 1)
    first = np.where(peak < 3 * width // 4, 0, np.minimum(peak - width // 4, max_lag + 1 - width))
    return Candidates(np.r_[pairs, pairs[:, ::-1]], sums, Lags(first, width, _OWN), span)


def weigh(arcs: Candidates, recording: Recording, workers: Workers) -> Floats:
    """Return each arc's evidence, in nats over the whole recording."""
    if len(arcs.ends) == 0:
        return np.empty(0)
    weigher = partial(evidence, width=arcs.lags.width)
    found = over_grams(weigher, recording, arcs.ends, arcs.lags, workers)
    table = Evidence(*map(np.concatenate, zip(*found, strict=True)))
    # A network's edges tend to be alike, so a first tree says which priors to favour.
    scale = recording.runs.n_rows / np.maximum(table.n_rows, 1)
    if recording.observed is not None:
        scale /= recording.observed[arcs.ends].prod(axis=1)
    typical = arborescence(arcs.ends, table.average() * scale, recording.n_channels)
    return table.average(typical) * scale


def connect(arcs: Candidates, weights: Floats, screen: SpectralTree) -> Ints:
    """Return one arc for each pair of the tree.

    This is the heaviest arborescence, with two allowances for networks that don't follow the
    model, where short filters and a single parent would lead to the wrong neighbours.
    """
    every, plan = np.arange(len(weights)), screen.plan
    best = np.maximum(weights, weights[arcs.reverse(every)])
    # Dependence that the spectra clearly show counts, even if no one-way filter explains it.
    assert isinstance(screen.others, np.ndarray)
    shown = screen.others[*arcs.ends.T] - 4 * plan.noise(np.tile(arcs.sums.count, 2))
    strength = np.maximum(best, shown * screen.recording.runs.n_rows)
    # Where flows merge, some arc must point the wrong way. That can cost only so much.
    penalty = np.minimum(best - weights, _MOST_PENALTY)
    return arborescence(arcs.ends, strength - penalty, screen.recording.n_channels)


def orient(arcs: Candidates, weights: Floats, chosen: Ints, n_channels: int) -> Ints:
    """Give each tree of the chosen pairs its best root. Returns the arcs, strongest first."""
    both = np.r_[chosen, arcs.reverse(chosen)]
    chosen = both[arborescence(arcs.ends[both], weights[both], n_channels)]
    return chosen[np.argsort(-weights[chosen], kind="stable")]


def confidence(
    arcs: Candidates, weights: Floats, chosen: Ints, screen: SpectralTree, filters: Floats
) -> Floats:
    """Return the chance that each chosen arc points the right way.

    The evidence for one direction over the other counts only as far as the pair shows a lag,
    both as recorded and as whitened by `filters`. Without one, which channel looks like the
    cause depends on the colours of their noises, and no recording can check those.
    """
    plan, sums = replace(screen.plan, lagged=True), arcs.spectra(chosen)
    recorded = unwhitened_coherency(sums, filters[np.sort(arcs.ends[chosen]).T], plan)
    p_value = np.zeros(len(chosen))
    for rho in (coherency(sums), recorded):
        raw = raw_rates(Sums(rho.real.copy(), rho.imag.copy(), None, None, sums.count), plan)
        p_value = np.maximum(p_value, plan.p_value(raw, sums.count))
    p_value = np.clip(p_value, 1e-100, 1 / np.e)
    # -e p log p is the least Bayes factor that a p-value allows, here for "no lag".
    lagged = np.where(p_value < 1 / np.e, 1 / (1 - 4 * np.e * p_value * np.log(p_value)), 0)
    return 0.5 + lagged * (expit(weights[chosen] - weights[arcs.reverse(chosen)]) - 0.5)


def fit_predictors(
    arcs: Candidates, chosen: Ints, recording: Recording, max_lag: int, workers: Workers
) -> tuple[Predictors, Predictors]:
    """Fit every channel's model with its parent, if it has one, and without."""
    channels = np.arange(recording.n_channels)
    parents, span = np.full_like(channels, -1), np.zeros((len(channels), 2), dtype=np.intp)
    parents[arcs.ends[chosen, 1]], span[arcs.ends[chosen, 1]] = (
        arcs.ends[chosen, 0],
        arcs.span[chosen],
    )
    width = int(np.clip(np.ptp(span, axis=1).max() + 32, *_FILTER_WIDTHS))
    width = min(width, max_lag + 1, max(_WIDTH, recording.runs.n_rows // 8))
    first = np.where(span[:, 1] < width // 2, 0, np.clip(span[:, 0] - 16, 0, max_lag + 1 - width))
    ends = np.c_[np.where(parents < 0, channels, parents), channels]
    fits = over_grams(
        partial(regress, width=width), recording, ends, Lags(first, width, _FILTER_OWN), workers
    )
    joint, alone = (
        Regressions(*map(np.concatenate, zip(*models, strict=True)))
        for models in zip(*fits, strict=True)
    )
    for part, own in zip(joint, alone, strict=True):
        part[parents < 0] = own[parents < 0]
    return Predictors(parents, first, *joint), Predictors(0 * parents - 1, first, *alone)


def _locate(sums: Sums, plan: Plan, max_lag: int) -> tuple[Ints, Ints]:
    """Return each arc's strongest lag and the span of its clear lags, or 0 where none is clear."""
    lags = np.arange(min(max_lag + 1, max(plan.length // 2, 1)))
    found = correlations(coherency(sums), plan)[1]
    size = abs(found) * np.sqrt(plan.length * plan.independent(sums.count) / 2)
    size = np.c_[size[lags], size[-lags]]
    clear = size > np.maximum(6, size.max(axis=0) / 10)
    peak = size.argmax(axis=0) * clear.any(axis=0)
    first, last = clear.argmax(axis=0), (clear * lags[:, None]).max(axis=0)
    return peak, np.c_[np.maximum(first, peak - _FILTER_WIDTHS[1] // 2), last]
