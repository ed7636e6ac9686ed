"""Choose the segment length and the window from the data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from .._conditioning.conditioner import hold
from .._data.recording import Recording
from .._graph.edges import Edges, components
from .._graph.spanning import prim
from .._spectra.fourier import Coefficients
from .._spectra.kernels.integrals import RawRates, tile_rates
from .._spectra.plan import Plan
from .._spectra.segments import coefficients_at_once
from .._utils.arrays import BLOCK, CHUNK, Floats, Ints, to_host
from .._utils.indexing import slices, spread
from .._utils.workers import Reading, Workers
from .lengths import has_enough_segments
from .weight import EdgeWeight

# The choice is made on an excerpt, so that its cost doesn't grow with the data.
_EXCERPT_ROWS, _EXCERPT_STRETCHES = 2**14, 4
_EXCERPT_SEGMENTS = 8  # of the shortest plan, at least
_MOST_CHANNELS = 32
_N_PROBES = 12  # with their partners, they stay within that
_PROBE_STEPS_DOWN = 3  # from the longest plan: it shows slow edges, with 8 times the segments
_GLANCED_ROWS = 2**11  # which mostly show the partners
_USUAL_LENGTH_PER_ROOT = 2  # times the square root of the rows
_LEAST_PROBED_PANEL = 64  # channels, since each panel transforms the probes anew

_LUCK = 4  # standard deviations of noise: the best of many pairs, if their tails are heavy
_ABOVE_NOISE = 20  # standard deviations, from which on less noise changes few edges
_CLEAR = 6  # standard deviations of noise that make an edge clear
_SURE = 2  # standard deviations below its rate, which a clear edge surely has
_FALSE_ALARM = 1e-3  # the chance of a slow edge being found among independent channels
_LOST = 1 / 3  # of its rate. Slow trends alone often double that of a weak edge
_LEAST_WHOLE = 0.25  # of its segments, with less than which a channel is as good as lost
_NEARLY_WHOLE = 0.75  # with as many, no shorter plan need be tried for the sake of gaps
_MOST_LENGTHENING = 4  # beyond it, the gain in resolution is not worth the time and memory

# Nearly noise-free edges need resolution more than they need segments. They get one more
# doubling, down to this many overlapping segments, if that lifts their typical rate this much.
_FEWEST_SEGMENTS, _STARVED_RATE, _STARVED_LIFT = 3, 3.0, 0.1

_SHORTEST_TAPER = 4  # a shorter Hann window is a single sample, which shows no lag
_LEAST_LEAKY_LENGTH = 8  # a shorter Hann window leaks about as much as a boxcar
_SHORTEST_AGAINST_LEAKS = 16
_TAPER_GAIN = 0.2  # nats that Hann must add to some edge,
_TAPER_NOISE = 3  # beyond this many standard deviations of noise
_STRONG = 0.95  # nats. Such an edge is near a coherence of 1 somewhere, and any leak caps it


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
    taper_overlap: float | None = None

    @property
    def count(self) -> int:
        """How many plans there are."""
        n_windows = 1 if self.taper_overlap is None else 2
        return len(self.lengths) * n_windows

    def up_to(self, longest: int) -> Choices:
        """Return the choices without longer segments. The shortest always stay."""
        shortest, *others = self.lengths
        return replace(self, lengths=[shortest, *(size for size in others if size <= longest)])


class _Trial(NamedTuple):
    """What one plan finds among a few channels.

    `rates`, `bias` and `noise` have shape (n_channels, n_channels), and `tree` (n_edges, 2).
    `whole` is the share of each channel's segments that no gap has cost it.
    """

    plan: Plan
    rates: Floats
    bias: Floats
    noise: Floats
    tree: Ints
    whole: Floats

    def merit(self) -> float:
        """Sum the tree's rates, less the cost of their noise.

        With many frequencies, half the bias stands for that. With few, luck adds more to the
        best of many pairs.
        """
        if len(self.tree) == 0:
            return -np.inf
        first, second = self.tree.T
        cost = np.maximum(self.bias / 2, _LUCK * self.noise)
        return (self.rates - cost)[first, second].sum() / self.plan.weights.sum()

    def is_noisy(self) -> bool:
        """Tell whether noise could decide the best partner of a quarter of the channels."""
        return 4 * len(np.unique(self._strong_edges())) <= 3 * len(self.rates)

    def has_strong_partners(self) -> bool:
        """Tell whether noise could decide no channel's best partner."""
        return len(np.unique(self._strong_edges())) == len(self.rates)

    def has_strong_tree(self) -> bool:
        """Tell whether edges far above the noise join all channels."""
        return len(self._strong_edges()) == len(self.rates) - 1

    def _strong_edges(self) -> Ints:
        first, second = self.tree.T
        return self.tree[self.rates[first, second] > _ABOVE_NOISE * self.noise[first, second]]


def choose_plan(recording: Recording, choices: Choices, workers: Workers) -> Plan:
    """Pick a plan, from an excerpt of a few channels and their strongest partners."""
    if choices.count == 1 or recording.n_channels < 2:
        return replace(choices.plan, length=choices.lengths[0])
    excerpt, plans = _excerpt(recording, choices, _EXCERPT_ROWS)
    is_probed = excerpt.n_channels > _MOST_CHANNELS
    if is_probed:
        excerpt = _probes_and_partners(excerpt, plans, workers)
    excerpt = hold(excerpt, workers).extract()

    # Where the channels are clearly linked, a far longer plan has nothing to add.
    is_enough = _Trial.has_strong_partners if is_probed else _Trial.has_strong_tree
    best = _search(excerpt, plans, workers, is_enough)
    if choices.taper_overlap is not None:
        tapered = [replace(plan, window="hann", overlap=choices.taper_overlap) for plan in plans]
        is_short = recording.n_rows <= _EXCERPT_ROWS
        best = _with_taper_if_needed(excerpt, best, tapered, workers, is_short=is_short)

    # Noise grows with M / N and the loss of resolution falls with 1 / M, so M follows √N.
    lengthening = min(np.sqrt(2 * recording.n_rows / excerpt.n_rows), _MOST_LENGTHENING)
    goal = best.plan.length * lengthening
    plan = replace(best.plan, length=max(size for size in choices.lengths if size <= goal))
    if plan.overlap and best.plan.length == choices.lengths[-1] > choices.lengths[0]:
        return _longer_if_starved(excerpt, best, workers)
    return plan


def reconsider_plan(
    recording: Recording, choices: Choices, plan: Plan, clear: Edges, workers: Workers
) -> Plan:
    """Look for slow edges that `choose_plan` could not see, where the `clear` edges leave a break.

    Lengths whose noise would drown most of those edges are not worth it.
    """
    n_channels = recording.n_channels
    longer = [replace(plan, length=size) for size in choices.lengths if size > plan.length]
    if len(clear.pairs):
        bearable = np.median(clear.weights) / _CLEAR
        longer = [one for one in longer if one.noise(one.n_segments(recording.runs)) < bearable]
    saw_everything = n_channels <= _MOST_CHANNELS and recording.n_rows <= _EXCERPT_ROWS
    if saw_everything or not longer or len(clear.pairs) == n_channels - 1:
        return plan

    group = components(clear.pairs, n_channels)
    group_size = np.bincount(group)
    cut_off = np.flatnonzero(group != group_size.argmax())
    cut_off = cut_off[np.lexsort((group[cut_off], group_size[group[cut_off]]))]
    probes = cut_off[spread(len(cut_off), _MOST_CHANNELS // 2)]

    n_rows = max(_EXCERPT_ROWS, CHUNK // max(n_channels, _MOST_CHANNELS))
    lengths = [one.length for one in (plan, *longer)]
    excerpt, plans = _excerpt(recording, Choices(plan, lengths), n_rows)
    slow = plans[-1] if plan.overlap else plans[-2:][0]  # a taper halves a segment's reach
    rates = _probe(excerpt, probes, group, slow, workers)
    count, best = slow.n_segments(excerpt.runs), rates.max(axis=1)
    # A rate of few frequencies has a long tail, which some of so many pairs would reach by chance.
    p_values = rates.size * slow.p_value(best + slow.bias(count), count)
    linked = (best > _CLEAR * slow.noise(count)) & (p_values < _FALSE_ALARM)
    if linked.any():  # and only a slow edge shows much less with the present plan
        linked &= _probe(excerpt, probes, group, plan, workers).max(axis=1) < _LOST * best
    if not linked.any():
        return plan
    partners = rates.argmax(axis=1)
    excerpt = excerpt.select(np.union1d(probes[linked], partners[linked]))
    return _search(hold(excerpt, workers), plans, workers).plan


def _excerpt(recording: Recording, choices: Choices, n_rows: int) -> tuple[Recording, list[Plan]]:
    """Return an excerpt, and the plans that it is long enough for."""
    n_rows = max(n_rows, _EXCERPT_SEGMENTS * choices.lengths[0])
    excerpt = recording.excerpt(n_rows, _EXCERPT_STRETCHES)
    shortest, *others = (replace(choices.plan, length=size) for size in choices.lengths)
    return excerpt, [
        shortest,
        *(plan for plan in others if has_enough_segments(excerpt.runs, plan)),
    ]


def _probes_and_partners(excerpt: Recording, plans: list[Plan], workers: Workers) -> Recording:
    """Select a few channels. A random few would hold no edge, so each brings its best partner."""
    probes, channels = spread(excerpt.n_channels, _N_PROBES), np.arange(excerpt.n_channels)
    glance = excerpt.excerpt(_GLANCED_ROWS, 1)
    if 2 * glance.n_rows < excerpt.n_rows:
        plan = plans[_usual_plan(glance, plans)]
        rates = _probe(glance, probes, channels, plan, workers)
        if (rates.max(axis=1) > _ABOVE_NOISE * plan.noise(plan.n_segments(glance.runs))).all():
            return excerpt.select(np.union1d(probes, rates.argmax(axis=1)))
    plan = plans[max(len(plans) - 1 - _PROBE_STEPS_DOWN, len(plans) // 2)]
    rates = _probe(excerpt, probes, channels, plan, workers)
    return excerpt.select(np.union1d(probes, rates.argmax(axis=1)))


def _usual_plan(excerpt: Recording, plans: list[Plan]) -> int:
    """Return the number of the plan that suits delays of a few samples."""
    lengths = np.array([plan.length for plan in plans])
    return int(abs(np.log(lengths / _USUAL_LENGTH_PER_ROOT / np.sqrt(excerpt.n_rows))).argmin())


def _probe(excerpt: Recording, probes: Ints, group: Ints, plan: Plan, workers: Workers) -> Floats:
    """Return the probes' weights with all channels, or -inf within a probe's own `group`."""
    panels = slices(excerpt.n_channels, max(_LEAST_PROBED_PANEL, 2 * BLOCK // excerpt.n_rows))
    views = [excerpt.select(np.r_[probes, panel]) for panel in panels]
    jobs = [Reading(_probe_panel, view, len(probes), plan) for view in views]
    rates = np.concatenate(list(workers.run(jobs, "Probes")), axis=1)
    return np.where(group[probes, None] == group, -np.inf, rates)


def _probe_panel(view: Recording, n_probes: int, plan: Plan) -> Floats:
    """Return the weights of the first channels with the rest."""
    coefficients = _normalized(view, plan)
    probes = coefficients.select(slice(n_probes))
    others = coefficients.select(slice(n_probes, None))
    return _weigh(tile_rates(probes, others, plan), view, plan)


def _normalized(excerpt: Recording, plan: Plan) -> Coefficients:
    coefficients = coefficients_at_once(excerpt, plan, rough=True)
    coefficients.normalize()
    return coefficients


def _weigh(raw: RawRates, excerpt: Recording, plan: Plan) -> Floats:
    """Weigh a tile. Plans compare only without their bias, and fills are alike for all of them."""
    no_fills = np.ones(excerpt.n_channels)
    weight = EdgeWeight(plan, plan.n_segments(excerpt.runs), no_fills, debias=True)
    first, second = np.indices(raw.rates.shape, sparse=True)
    return to_host(weight(raw, first, second))


def _search(
    excerpt: Recording,
    plans: list[Plan],
    workers: Workers,
    is_enough: Callable[[_Trial], bool] | None = None,
) -> _Trial:
    """Climb from every other plan, or only from the usual one if that summit `is_enough`."""
    trials: dict[int, _Trial] = {}

    def best() -> int:
        tried = sorted(trials)
        return tried[_pick([trials[number] for number in tried])]

    def climb(wanted: set[int]) -> _Trial:
        """Try some plans, and then the neighbours of the best until it stays the best."""
        summit = None
        while new := sorted(wanted.intersection(range(len(plans))) - trials.keys()):
            found = _try_all(excerpt, [plans[number] for number in new], workers)
            trials.update(zip(new, found, strict=True))
            summit = best()
            wanted = {summit - 1, summit + 1}
        return trials[best() if summit is None else summit]

    every_other = {*range(0, len(plans), 2), len(plans) - 1}
    if is_enough is None:
        return climb(every_other)
    usual = _usual_plan(excerpt, plans)
    summit = climb({usual, usual + 1})
    has_all = summit.whole.min() > _NEARLY_WHOLE  # or only a short plan shows what gaps cost
    return summit if has_all and is_enough(summit) else climb(every_other)


def _try_all(excerpt: Recording, plans: list[Plan], workers: Workers) -> list[_Trial]:
    jobs = [Reading(_try_plan, excerpt, plan) for plan in reversed(plans)]  # the dearest first
    return list(workers.run(jobs, "Segment length"))[::-1]


def _try_plan(excerpt: Recording, plan: Plan) -> _Trial:
    coefficients = _normalized(excerpt, plan)
    raw = tile_rates(coefficients, coefficients, plan)
    rates, count = _weigh(raw, excerpt, plan), to_host(raw.count)
    rates = np.minimum(rates, rates.T)  # equal but for rounding
    bias = np.broadcast_to(plan.bias(count), rates.shape)
    noise = np.broadcast_to(plan.noise(count), rates.shape)
    whole = to_host(coefficients.mask()).mean(axis=0)
    return _Trial(plan, np.maximum(rates, -bias), bias, noise, prim(rates).pairs, whole)


def _pick(trials: list[_Trial]) -> int:
    """Start from the best trial, and lengthen until no clear edge has lost most of its rate.

    So one slow edge is not sacrificed to many fast ones. Nor is a channel with gaps: lengths that
    would cost it most of its data are left out.
    """
    has_data = trials[0].whole > _LEAST_WHOLE
    needed = _LEAST_WHOLE * trials[0].whole[has_data]
    trials = list(takewhile(lambda trial: (trial.whole[has_data] >= needed).all(), trials))
    start = int(np.argmax([trial.merit() for trial in trials]))
    longer = trials[start:]
    first, second = np.concatenate([trial.tree for trial in longer]).T
    rates = np.array([trial.rates[first, second] for trial in longer])  # (n_trials, n_pairs)
    noise = np.array([trial.noise[first, second] for trial in longer])
    sure_rate = np.where(rates > _CLEAR * noise, rates - _SURE * noise, -np.inf).max(axis=0)
    n_lost = np.sum(rates < _LOST * sure_rate, axis=1)
    return start + int(n_lost.argmin())


def _with_taper_if_needed(
    excerpt: Recording, plain: _Trial, tapered: list[Plan], workers: Workers, *, is_short: bool
) -> _Trial:
    """Search the `tapered` plans, if the boxcar leaks or if a short recording leaves it noisy.

    Overlapping tapers see the same lags with less noise.
    """
    (alike,) = (plan for plan in tapered if plan.length == plain.plan.length)
    if alike.length >= _LEAST_LEAKY_LENGTH and _leaks(plain, *_try_all(excerpt, [alike], workers)):
        shortest = min(_SHORTEST_AGAINST_LEAKS, alike.length)
    elif is_short and plain.is_noisy():
        shortest = _SHORTEST_TAPER
    else:
        return plain
    plans = [plan for plan in tapered if plan.length >= shortest]
    return _search(excerpt, plans, workers) if plans else plain


def _leaks(plain: _Trial, tapered: _Trial) -> bool:
    """Tell whether the boxcar's leakage caps some edge's coherence."""
    first, second = tapered.tree.T
    rate = (tapered.rates - _TAPER_NOISE * plain.noise)[first, second]
    gain = rate - plain.rates[first, second]
    return bool(((gain > _TAPER_GAIN) | ((rate > _STRONG) & (gain > 0))).any())


def _longer_if_starved(excerpt: Recording, longest: _Trial, workers: Workers) -> Plan:
    """Double the longest plan, if its edges are so clean that its resolution still caps them."""
    doubled = replace(longest.plan, length=2 * longest.plan.length)
    first, second = longest.tree.T
    rates = longest.rates[first, second]
    count = doubled.n_segments(excerpt.runs) - doubled.n_confounders
    if len(rates) == 0 or rates.max() < _STARVED_RATE or count < _FEWEST_SEGMENTS:
        return longest.plan
    (trial,) = _try_all(excerpt, [doubled], workers)
    lift = np.median(trial.rates[first, second] - rates)
    return doubled if lift > _STARVED_LIFT else longest.plan
