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

from .._arrays import Floats, Ints, to_host
from .._conditioning.tones import without_tones
from .._recording import CHUNK, Recording
from .._spectra.plan import Plan
from .._spectra.rates import raw_rates
from .._spectra.sums import Sums
from .._spectra.tiles import over_pairs
from .._workers import Workers
from .edges import strongest_lags

_EXCERPT = 2**14  # rows that settle an obvious edge
_OBVIOUS = 1e-8


def gaussian_p_values(sums: Sums, plan: Plan, n_tests: float) -> Floats:
    """Return p-values that hold for Gaussian channels, corrected for `n_tests` (Bonferroni)."""
    return np.minimum(plan.p_value(raw_rates(sums, plan), sums.count) * n_tests, 1)


def p_values(
    sums: Sums,
    recording: Recording,
    plan: Plan,
    pairs: Ints,
    n_tests: float,
    workers: Workers,
) -> Floats:
    """Return the larger of the two tests' p-values, corrected for `n_tests`."""
    gaussian = gaussian_p_values(sums, plan, n_tests)
    flipped = np.where(gaussian < 1, 1.0, 0.0)
    if plan.bands is None and not plan.lagged:
        # Most edges are obvious from one lag of an excerpt, which costs far less.
        open_ = np.flatnonzero(flipped)
        excerpt = recording.during(recording.runs.excerpt(max(_EXCERPT, 4 * plan.length), 4))
        lags = strongest_lags(sums.keep(open_), plan)
        function = partial(_one_lag, lags=lags, n_blocks=_n_blocks(excerpt, n_tests))
        found = over_pairs(
            function,
            excerpt,
            pairs[open_],
            workers,
            "Significance",
            chunks=lambda view: [view],
            most=64,
        )
        flipped[open_] = n_tests * plan.length * np.concatenate([[], *found])
    doubtful = flipped > _OBVIOUS
    flipped[doubtful] = n_tests * _all_lags(recording, plan, pairs[doubtful], n_tests, workers)
    return np.minimum(np.maximum(gaussian, flipped), 1)


def _n_blocks(recording: Recording, n_tests: float) -> int:
    """Long blocks outlast held values, but it takes many to reach a small p-value."""
    n_rows = recording.runs.n_rows
    return min(n_rows, 128, max(n_rows // 32, 32 + int(4 * np.log(n_tests))))


def _one_lag(view: Recording, pairs: Ints, some: slice, lags: Ints, n_blocks: int) -> Floats:
    """Bound the chance that random signs on the blocks give each pair's correlation (Hoeffding)."""
    reach = int(abs(lags[some]).max())
    samples = np.pad(to_host(view.samples()).T, ((0, 0), (reach, reach)))
    if view.gappy:
        np.nan_to_num(samples, copy=False)
    shifted = sliding_window_view(samples, view.runs.n_rows // n_blocks * n_blocks, axis=1)
    x, y = shifted[pairs[:, 0], reach], shifted[pairs[:, 1], reach + lags[some]]
    terms = np.vecdot(x.reshape(len(x), n_blocks, -1), y.reshape(len(y), n_blocks, -1))
    return 2 * np.exp(-(terms.sum(axis=1) ** 2) / (2 * np.vecdot(terms, terms) + 1e-300))


def _all_lags(
    recording: Recording, plan: Plan, pairs: Ints, n_tests: float, workers: Workers
) -> Floats:
    n_blocks = _n_blocks(recording, n_tests)
    found = over_pairs(
        partial(_block_correlations, n_blocks=n_blocks, reach=plan.length - 1),
        recording,
        pairs,
        workers,
        "Significance",
        chunks=partial(Recording.chunks, least=max(2**16, 32 * plan.length)),
        most=min(16, CHUNK // (8 * n_blocks * plan.length)),
        finish=partial(_tails, plan=plan),
    )
    return np.concatenate([[], *found])


def _block_correlations(
    chunk: Recording, pairs: Ints, _: slice, n_blocks: int, reach: int
) -> Floats:
    """Split each pair's cross-correlation by block, shape (n_pairs, n_blocks, 2 * reach + 1)."""
    samples = to_host(chunk.samples()).T
    result = np.zeros((len(pairs), n_blocks, 2 * reach + 1))
    for correlations, pair in zip(result, pairs, strict=True):
        both = samples[pair]
        both = both.compress(~np.isnan(both[0] + both[1]), axis=1)
        if (n := both.shape[1]) == 0:
            continue
        size = -(-n // n_blocks)
        x, y = np.zeros((2, n_blocks * size + 2 * reach))
        x[:n], y[reach : reach + n] = without_tones(both)
        n_fft = fft.next_fast_len(size + 2 * reach, real=True)
        product = fft.rfft(sliding_window_view(y, size + 2 * reach)[::size], n_fft)
        product *= fft.rfft(x[: n_blocks * size].reshape(n_blocks, size), n_fft).conj()
        correlations[:] = fft.irfft(product, n_fft)[:, : 2 * reach + 1]
    return result


def _tails(correlations: Floats, plan: Plan) -> Floats:
    """Return the chance that random signs on the blocks give as much cross-spectral energy."""
    terms = correlations * np.r_[plan.lag_window[:0:-1], plan.lag_window]
    if plan.lagged:
        terms = terms - terms[..., ::-1]
    if plan.bands is not None:
        n_fft = 4 * plan.length
        spectra = fft.rfft(terms, n_fft).compress(plan.in_band(fft.rfftfreq(n_fft)), axis=-1)
        terms = spectra.view(float)
    # The energy is a quadratic form in the signs, and they can't change its diagonal.
    form = terms @ terms.mT
    size = np.einsum("eii->e", form)
    np.einsum("eii->ei", form)[:] = 0
    form /= np.where(size > 0, size, 1)[:, None, None]
    second = np.einsum("eij,eij->e", form, form) + 1e-100
    square = form @ form
    # A chi-square with the form's variance and kurtosis, which errs towards a heavier tail.
    freedom = second**2 / (np.einsum("eij,eij->e", square, square) + 1e-200)
    statistic = freedom + form.sum(axis=(1, 2)) * np.sqrt(freedom / second)
    return special.chdtrc(freedom, np.maximum(statistic, 0))
