"""Choose the segment length and the window from the data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._arrays import Floats, Ints, slices, spread, to_host
from .._conditioning.apply import hold
from .._graphs.spanning import components, prim
from .._recording import BLOCK, Recording
from .._workers import Workers
from .fourier import coefficients, n_segments
from .plan import Plan
from .rates import normalize, ranked, tile_rates

_EXCERPT = 2**14  # rows to choose on
_SUBSET = 32  # channels to choose on
_PROBES = 12
_CLEAR = 6  # standard deviations of noise that make an edge clear
_TAPER_GAIN = 0.2  # nats that Hann must add to some edge


@dataclass(frozen=True)
class Choices:
    """The plans to choose among.

    Attributes
    ----------
    plan : Plan
        Everything that is settled.
    lengths : list of int
        The segment lengths, shortest first.
    taper_overlap : float or None
        The overlap to use if a Hann window proves better, or None to keep the window.
    """

    plan: Plan
    lengths: list[int]
    taper_overlap: float | None

    @property
    def count(self) -> int:
        """How many plans there are."""
        return len(self.lengths) * (1 if self.taper_overlap is None else 2)


class _Fit(NamedTuple):
    """What one plan finds among a few channels. Every field but `tree` is a matrix."""

    rates: Floats
    bias: Floats
    noise: Floats
    tree: Ints


def automatic_lengths(recording: Recording, plan: Plan) -> list[int]:
    """List the powers of two that leave three segments and resolve the bands."""
    plans = [
        replace(plan, length=2**k) for k in range(1, int(recording.runs.length.max()).bit_length())
    ]
    plans = [p for p in plans[:16] if p.independent(n_segments(recording, p)) >= 3]
    if plan.bands is not None:
        narrowest = min(high - low for low, high in plan.bands)
        resolved = [p for p in plans if p.length * narrowest >= 4]
        return [p.length for p in resolved or plans[-1:]] or [2]
    return [p.length for p in plans] or [1 + plan.lagged]


def choose(recording: Recording, choices: Choices, workers: Workers) -> Plan:
    """Pick a plan, from an excerpt of a few channels and their strongest partners."""
    if choices.count == 1 or recording.n_channels < 2:
        return replace(choices.plan, length=choices.lengths[0])
    subset, plans = _excerpt(recording, choices, _EXCERPT)
    if recording.n_channels > _SUBSET:
        # A random few would hold no edge, so each probe brings its strongest partner.
        probes = spread(recording.n_channels, _PROBES)
        plan = plans[max(len(plans) - 4, len(plans) // 2)]
        rates = _probe(subset, probes, np.arange(recording.n_channels), plan, workers)
        subset = subset.select(np.union1d(probes, rates.argmax(axis=1)))
    subset = hold(subset, workers)
    plan, fit = _search(subset, plans, workers)
    if choices.taper_overlap is not None and plan.length >= 8:
        taper = partial(replace, window="hann", overlap=choices.taper_overlap)
        if _needs_taper(fit, *_fit_all(subset, [taper(plan)], workers)):
            longer = [taper(other) for other in plans if other.length >= min(16, plan.length)]
            plan, _ = _search(subset, longer, workers)
    # Noise grows with M / N and the loss of resolution falls with 1 / M, so M follows √N,
    # until the loss is too small to be worth the time and memory.
    goal = plan.length * min(np.sqrt(2 * recording.runs.n_rows / subset.runs.n_rows), 4)
    return replace(plan, length=max(n for n in choices.lengths if n <= goal))


def reconsider(
    recording: Recording, choices: Choices, plan: Plan, clear: Ints, workers: Workers
) -> Plan:
    """Look for slow edges that `choose` could not see, where the `clear` edges leave a break."""
    n_channels = recording.n_channels
    longer = [n for n in choices.lengths if n > plan.length]
    seen_all = n_channels <= _SUBSET and recording.runs.n_rows <= _EXCERPT
    if seen_all or not longer or len(clear) == n_channels - 1:
        return plan
    label = components(clear, n_channels)
    size = np.bincount(label)
    cut_off = np.flatnonzero(label != size.argmax())
    cut_off = cut_off[np.lexsort((label[cut_off], size[label[cut_off]]))]
    probes = cut_off[spread(len(cut_off), _SUBSET // 2)]
    n_rows = max(_EXCERPT, 2**22 // max(n_channels, _SUBSET), 8 * plan.length)
    subset, plans = _excerpt(recording, Choices(plan, [plan.length, *longer], None), n_rows)
    slow = plans[-1] if plan.overlap else plans[-2:][0]  # a taper halves a segment's reach
    rates = _probe(subset, probes, label, slow, workers)
    linked = rates.max(axis=1) > _CLEAR * slow.noise(n_segments(subset, slow))
    if not linked.any():
        return plan
    subset = hold(subset.select(np.union1d(probes[linked], rates.argmax(axis=1)[linked])), workers)
    return _search(subset, plans, workers)[0]


def _excerpt(recording: Recording, choices: Choices, n_rows: int) -> tuple[Recording, list[Plan]]:
    """Return an excerpt, and the plans that it is long enough for."""
    runs = recording.runs.excerpt(max(n_rows, 8 * choices.lengths[0]), 4)
    excerpt = replace(recording, runs=runs, gains=None)
    first, *rest = (replace(choices.plan, length=n) for n in choices.lengths)
    return excerpt, [first, *(p for p in rest if p.independent(n_segments(excerpt, p)) >= 3)]


def _probe(excerpt: Recording, probes: Ints, group: Ints, plan: Plan, workers: Workers) -> Floats:
    """Return the rates of the probes with all channels, or -inf within a probe's own group."""
    panels = slices(excerpt.n_channels, max(64, 2 * BLOCK // excerpt.runs.n_rows))
    views = [excerpt.select(np.r_[probes, panel]) for panel in panels]
    jobs = [partial(_against, view, len(probes), plan) for view in views]
    rates = np.concatenate(list(workers.run(jobs, "Probes")), axis=1)
    return np.where(group[probes, None] == group, -np.inf, rates)


def _against(view: Recording, n_probes: int, plan: Plan) -> Floats:
    """Return the rates of the first channels with the rest."""
    found = normalize(coefficients(view, plan))
    probes, rest = (
        found.select(channels=side) for side in (slice(n_probes), slice(n_probes, None))
    )
    return to_host(ranked(*tile_rates(probes, rest, plan), plan, n_segments(view, plan)))


def _search(subset: Recording, plans: list[Plan], workers: Workers) -> tuple[Plan, _Fit]:
    """Try every other plan, and then the neighbours of the best until it stays the best."""
    fits: dict[int, _Fit] = {}
    wanted = sorted({*range(0, len(plans), 2), len(plans) - 1})
    while wanted:
        fits.update(zip(wanted, _fit_all(subset, [plans[k] for k in wanted], workers), strict=True))
        tried = sorted(fits)
        found = [fits[k] for k in tried]
        best = tried[_slow_enough(found, _best(found, [plans[k] for k in tried]))]
        wanted = [k for k in (best - 1, best + 1) if 0 <= k < len(plans) and k not in fits]
    return plans[best], fits[best]


def _fit_all(subset: Recording, plans: list[Plan], workers: Workers) -> list[_Fit]:
    jobs = [partial(_fit, subset, plan) for plan in plans[::-1]]  # the dearest first
    return list(workers.run(jobs, "Segment length"))[::-1]


def _fit(subset: Recording, plan: Plan) -> _Fit:
    raw, count = tile_rates(normalize(coefficients(subset, plan)), None, plan)
    rates = to_host(ranked(raw, count, plan, n_segments(subset, plan)))
    count = count if isinstance(count, int) else to_host(count)
    bias, noise = (np.broadcast_to(f(count), rates.shape) for f in (plan.bias, plan.noise))
    return _Fit(np.maximum(rates, -bias), bias, noise, prim(rates).pairs)


def _best(fits: list[_Fit], plans: list[Plan]) -> int:
    """Trade the tree's rates against their noise, for which half the bias stands."""
    scores = [
        (fit.rates - fit.bias / 2)[*fit.tree.T].sum() / plan.weights.sum()
        if len(fit.tree)
        else -np.inf
        for fit, plan in zip(fits, plans, strict=True)
    ]
    return int(np.argmax(scores))


def _slow_enough(fits: list[_Fit], start: int) -> int:
    """Lengthen the segments until no clear edge has lost half its rate."""
    i, j = np.concatenate([fit.tree for fit in fits[start:]]).T
    rates = np.array([fit.rates[i, j] for fit in fits[start:]])
    noise = np.array([fit.noise[i, j] for fit in fits[start:]])
    sure = np.where(rates > _CLEAR * noise, rates - 2 * noise, -np.inf).max(axis=0)
    return start + int(np.argmin(np.sum(rates < sure / 2, axis=1)))


def _needs_taper(plain: _Fit, tapered: _Fit) -> bool:
    """Tell whether the boxcar's leakage caps some edge's coherence."""
    gain = (tapered.rates - plain.rates - 3 * plain.noise)[*tapered.tree.T]
    return bool(gain.max(initial=0) > _TAPER_GAIN)
