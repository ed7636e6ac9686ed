"""Whether two channels depend on each other at all.

Two nulls are tried, and the larger p-value stands. The Gaussian one is exact for stationary
Gaussian channels, but held values, rare events and shared volatility break it. Flipping the
signs of one channel's blocks survives those, and fails only on skew, which the first survives.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, special

from .._conditioning.tones import without_tones
from .._data.passes import PairGroup, over_pairs
from .._data.recording import Recording
from .._search.listed_pairs import gaussian_p_values
from .._spectra.cross_spectra import CrossSpectra
from .._spectra.lags import strongest_lags
from .._spectra.plan import Plan
from .._spectra.segments import Segments
from .._utils.arrays import CHUNK, Floats, Ints, to_host
from .._utils.indexing import ceil_div
from .._utils.workers import Workers

_EXCERPT_ROWS, _EXCERPT_STRETCHES = 2**14, 4  # that settle an obvious edge
_OBVIOUS = 1e-8  # a p-value below any level in use, which need not be refined
_PAIRS_PER_EXCERPT, _PAIRS_PER_PASS = 64, 16

# Long blocks outlast held values, but n blocks can't give a p-value much below exp(-n / 2).
_MOST_BLOCKS, _LEAST_BLOCKS, _BLOCKS_PER_LOG_TEST = 128, 32, 4
_LEAST_BLOCK_ROWS = 32

_LEAST_CHUNK_ROWS, _LEAST_CHUNK_SEGMENTS = 2**16, 32  # few lags are lost at a chunk's ends
_FINER = 4  # frequencies to each of the plan's, at which a band is cut out
_TINY = 1e-100  # added to a sum of squares, which may be 0


def p_values(
    segments: Segments, pairs: Ints, spectra: CrossSpectra, n_tests: float, workers: Workers
) -> Floats:
    """Return the larger of the two tests' p-values, corrected for `n_tests` (Bonferroni)."""
    recording, plan = segments.recording, segments.plan
    gaussian = gaussian_p_values(spectra, plan, n_tests)
    hopeful = gaussian < 1
    flipped = np.where(hopeful, 1.0, 0.0)
    if plan.bands is None and not plan.lagged:
        # Most edges are obvious from one lag of an excerpt, which costs far less.
        lags = strongest_lags(spectra.keep(hopeful), plan)
        at_one_lag = _flip_one_lag(recording, plan, pairs[hopeful], lags, n_tests, workers)
        flipped[hopeful] = n_tests * plan.length * at_one_lag
    doubtful = flipped > _OBVIOUS
    flipped[doubtful] = n_tests * _flip_all_lags(recording, plan, pairs[doubtful], n_tests, workers)
    return np.minimum(np.maximum(gaussian, flipped), 1)


def _n_blocks(n_rows: int, n_tests: float) -> int:
    needed = _LEAST_BLOCKS + int(_BLOCKS_PER_LOG_TEST * np.log(n_tests))
    return min(max(n_rows // _LEAST_BLOCK_ROWS, needed), _MOST_BLOCKS, n_rows)


def _flip_one_lag(
    recording: Recording, plan: Plan, pairs: Ints, lags: Ints, n_tests: float, workers: Workers
) -> Floats:
    n_rows = max(_EXCERPT_ROWS, _EXCERPT_STRETCHES * plan.length)
    excerpt = recording.excerpt(n_rows, _EXCERPT_STRETCHES)
    groups = over_pairs(
        partial(_hoeffding_bound, lags=lags, n_blocks=_n_blocks(excerpt.n_rows, n_tests)),
        excerpt,
        pairs,
        workers,
        "Significance",
        chunks=lambda view: [view],
        group_size=_PAIRS_PER_EXCERPT,
    )
    return np.concatenate([[], *groups])


def _hoeffding_bound(excerpt: Recording, group: PairGroup, lags: Ints, n_blocks: int) -> Floats:
    """Bound the chance that random signs on the blocks give each pair's correlation at its lag."""
    lags = lags[group.positions]
    reach = int(abs(lags).max())
    samples = np.pad(to_host(excerpt.samples()).T, ((0, 0), (reach, reach)))
    if excerpt.gappy:
        np.nan_to_num(samples, copy=False)
    shifted = sliding_window_view(samples, excerpt.n_rows // n_blocks * n_blocks, axis=1)
    first = shifted[group.pairs[:, 0], reach].reshape(len(lags), n_blocks, -1)
    second = shifted[group.pairs[:, 1], reach + lags].reshape(len(lags), n_blocks, -1)
    terms = np.vecdot(first, second)
    return 2 * np.exp(-(terms.sum(axis=1) ** 2) / (2 * np.vecdot(terms, terms) + _TINY))


def _flip_all_lags(
    recording: Recording, plan: Plan, pairs: Ints, n_tests: float, workers: Workers
) -> Floats:
    n_blocks = _n_blocks(recording.n_rows, n_tests)
    values_per_pair = 2 * _FINER * n_blocks * plan.length
    least_rows = max(_LEAST_CHUNK_ROWS, _LEAST_CHUNK_SEGMENTS * plan.length)
    groups = over_pairs(
        partial(block_correlations, n_blocks=n_blocks, reach=plan.length - 1),
        recording,
        pairs,
        workers,
        "Significance",
        chunks=partial(Recording.chunks, least=least_rows),
        group_size=min(_PAIRS_PER_PASS, CHUNK // values_per_pair),
        finish=partial(flipped_energy_p_values, plan=plan),
    )
    return np.concatenate([[], *groups])


def block_correlations(chunk: Recording, group: PairGroup, n_blocks: int, reach: int) -> Floats:
    """Split each pair's cross-correlation by block, shape (n_pairs, n_blocks, 2 * reach + 1)."""
    samples = to_host(chunk.samples()).T
    correlations = np.zeros((len(group.pairs), n_blocks, 2 * reach + 1))
    for number, pair in enumerate(group.pairs):
        both = samples[pair]
        both = both.compress(~np.isnan(both[0] + both[1]), axis=1)
        n_times = both.shape[1]
        if n_times == 0:
            continue
        size = ceil_div(n_times, n_blocks)
        first, second = np.zeros((2, n_blocks * size + 2 * reach))
        first[:n_times], second[reach : reach + n_times] = without_tones(both)

        blocks = first[: n_blocks * size].reshape(n_blocks, size)
        surroundings = sliding_window_view(second, size + 2 * reach)[::size]
        n_fft = fft.next_fast_len(size + 2 * reach, real=True)
        product = fft.rfft(surroundings, n_fft)
        product *= fft.rfft(blocks, n_fft).conj()
        correlations[number] = fft.irfft(product, n_fft)[:, : 2 * reach + 1]
    return correlations


def flipped_energy_p_values(correlations: Floats, plan: Plan) -> Floats:
    """Return the chance that random signs on `block_correlations` give as much energy."""
    terms = correlations * np.concatenate([plan.lag_window[:0:-1], plan.lag_window])
    if plan.lagged:
        terms = terms - terms[..., ::-1]
    if plan.bands is not None:
        n_fft = _FINER * plan.length
        in_band = plan.in_band(fft.rfftfreq(n_fft))
        terms = fft.rfft(terms, n_fft).compress(in_band, axis=-1).view(float)

    # The energy is a quadratic form in the signs, and they can't change its diagonal.
    form = terms @ terms.mT
    trace = np.einsum("eii->e", form)
    np.einsum("eii->ei", form)[:] = 0
    form /= np.where(trace > 0, trace, 1)[:, None, None]

    # A chi-square with the form's variance and kurtosis, which errs towards a heavier tail.
    square = form @ form
    second_moment = np.einsum("eij,eij->e", form, form) + _TINY
    fourth_moment = np.einsum("eij,eij->e", square, square) + _TINY**2
    freedom = second_moment**2 / fourth_moment
    statistic = freedom + form.sum(axis=(1, 2)) * np.sqrt(freedom / second_moment)
    return special.chdtrc(freedom, np.maximum(statistic, 0))
