"""What the spectra of a tree's edges say: gain, phase, delay and the likelihood of new data."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import fft

from .._arrays import Floats, Ints, ranges, slices, to_host
from .._recording import BLOCK, Recording
from .._spectra.fourier import transform
from .._spectra.plan import Plan
from .._spectra.rates import FLOOR
from .._spectra.sums import Sums
from .._spectra.tiles import over_pairs
from .._workers import Workers


def coherency(sums: Sums) -> Floats:
    """Return the complex coherence, shape (n_frequencies, n_edges)."""
    size = np.sqrt(sums.left) * np.sqrt(sums.right)
    return (sums.real + 1j * sums.imag) / np.where(size > 0, size, 1)


def correlations(spectra: Floats, plan: Plan, finer: int = 1) -> tuple[Floats, Floats]:
    """Return the lags within half a segment, `finer` to a sample, and each edge's correlation."""
    n_lags = finer * plan.length
    lags = fft.fftfreq(n_lags, 1 / plan.length)
    padded = np.zeros((n_lags, spectra.shape[1]), dtype=complex)
    padded[plan.bins] = spectra
    shift = np.exp(1j * np.pi * lags / plan.length)[:, None]
    return lags, 2 * finer * (fft.ifft(padded, axis=0) * shift).real


def strongest_lags(sums: Sums, plan: Plan) -> Ints:
    """Return the whole lag at which each conditioned pair correlates most."""
    lags, found = correlations(coherency(sums), plan)
    return np.rint(lags[abs(found).argmax(axis=0)]).astype(np.intp)


def responses(polynomials: Floats, plan: Plan) -> Floats:
    """Evaluate each channel's conditioning filter, shape (n_frequencies, n_channels)."""
    lags = np.arange(polynomials.shape[1])
    return np.exp(-2j * np.pi * np.outer(plan.frequencies, lags)) @ polynomials.T


def unwhitened_coherency(sums: Sums, filters: Floats, plan: Plan) -> Floats:
    """Return the complex coherence, less the phase of `filters`, shape (2, n_edges, n_taps)."""
    first, second = (np.angle(responses(side, plan)) for side in filters)
    return coherency(sums) * np.exp(1j * (first - second))


def delays(coherency: Floats, count: Floats, plan: Plan) -> tuple[Floats, Floats]:
    """Return by how many samples each edge's second channel lags, and the standard error.

    The delay is where the cross-correlation peaks, in either sign, when each frequency is
    weighted by its information. If it peaks nearly as high on the other side of 0, as across a
    two-way link, the error is as large as the delay.
    """
    omega = 2 * np.pi * plan.frequencies[:, None]
    coherence = np.clip(abs(coherency) ** 2, FLOOR, 1 - FLOOR)
    weight = -np.log1p(-coherence)
    terms = weight * np.exp(1j * np.angle(coherency))

    delay, either_way = np.zeros(coherency.shape[1]), np.zeros(coherency.shape[1], dtype=bool)
    for some in slices(len(delay), BLOCK // (8 * plan.length)):
        lags, found = correlations(terms[:, some], plan, finer=8)
        size = abs(found)
        delay[some] = lags[size.argmax(axis=0)]
        peaks = (size > np.roll(size, 1, axis=0)) & (size > np.roll(size, -1, axis=0))
        opposite = size * (peaks & (lags[:, None] * delay[some] < 0))
        either_way[some] = opposite.max(axis=0) > 0.7 * size.max(axis=0)
    for _ in range(3):  # Newton's method
        turned = terms * np.exp(1j * omega * delay)
        curvature = (omega**2 * turned.real).sum(axis=0)
        step = (omega * turned.imag).sum(axis=0) / np.where(curvature == 0, np.inf, curvature)
        delay -= np.clip(step, -0.1, 0.1)

    # The phases scatter by chance, and more where the filter is no pure delay.
    chance = weight**2 * (1 - coherence) / (2 * plan.independent(count) * coherence)
    scatter = np.maximum(*[(omega**2 * part).sum(axis=0) for part in (chance, turned.imag**2)])
    error = np.sqrt(scatter * plan.redundancy) / np.maximum(abs(curvature), FLOOR)
    return delay, np.clip(error, abs(delay) * either_way, plan.length / 2)


def held_out_gain(
    recording: Recording, plan: Plan, pairs: Ints, trained: Sums, workers: Workers
) -> float:
    """Return the log-likelihood per sample that the edges gain over independent channels."""
    function = partial(_chunk_gain, plan=plan, trained=trained)
    chunks = partial(Recording.chunks, least=32 * plan.length)
    found = over_pairs(function, recording, pairs, workers, "Score", chunks=chunks, most=64)
    return float(sum(np.sum(gain / np.maximum(rows, 1)) for gain, rows in found))


def _chunk_gain(chunk: Recording, pairs: Ints, some: slice, plan: Plan, trained: Sums) -> Floats:
    """Return each edge's gain summed over rows, and the number of those rows."""
    samples, total = to_host(chunk.samples()), np.zeros((2, len(pairs)))
    starts, lengths, rows = _covering_segments(chunk.runs.length, plan)
    trained = trained.keep(some)
    for block in slices(len(starts), BLOCK // (4 * plan.length * len(pairs))):
        found = transform(_pad(samples, starts[block], lengths[block], plan), chunk, plan)
        x, y = (found.parts.take(side, axis=3) for side in pairs.T)
        gain = _predictive_gain(x, y, trained, plan)
        if plan.lagged:
            gain -= _predictive_gain(x, y, replace(trained, imag=0 * trained.real), plan)
        weight = rows[block, None] * found.mask()[:, pairs].prod(axis=2)
        total += np.sum(gain * weight, axis=0), weight.sum(axis=0)
    return total


def _covering_segments(lengths: Ints, plan: Plan) -> tuple[Ints, Ints, Ints]:
    """Return the start, the length and the new rows of segments that cover every row.

    A run's last segment is moved back to end with it.
    """
    size = np.minimum(lengths, plan.length)
    counts = -(-(lengths - size) // plan.step) + 1
    run = np.repeat(np.arange(len(lengths)), counts)
    offset = np.minimum(plan.step * ranges(np.zeros_like(counts), counts), (lengths - size)[run])
    starts = (np.cumsum(lengths) - lengths)[run] + offset
    return starts, size[run], np.diff(starts + size[run], prepend=0)


def _pad(samples: Floats, starts: Ints, lengths: Ints, plan: Plan) -> Floats:
    """Cut out segments. A short one sits in the middle, scaled up to the energy of a full one."""
    position = np.arange(plan.length) - (plan.length - lengths[:, None] + 1) // 2
    segments = samples[starts[:, None] + np.clip(position, 0, lengths[:, None] - 1)]
    if lengths.min() < plan.length:
        inside = (position >= 0) & (position < lengths[:, None])
        share = inside @ plan.taper**2 / (plan.taper @ plan.taper)
        segments *= (inside / np.sqrt(np.maximum(share, 1e-6))[:, None])[..., None]
    return segments


def _predictive_gain(x: Floats, y: Floats, trained: Sums, plan: Plan) -> Floats:
    """Compare the Student-t predictive densities of a pair and of its two channels.

    `x` and `y` have shape (n_frequencies, 2, n_segments, n_edges). Returns nats per sample for
    each segment and edge.
    """
    n = plan.independent(trained.count)
    share = (n + plan.n_confounders) / trained.count
    x, y = (
        z / np.sqrt(np.where(power > 0, power * share, np.inf))[:, None, None]
        for z, power in ((x, trained.left), (y, trained.right))
    )
    rho = coherency(trained)[:, None]
    unexplained = np.maximum(1 - abs(rho) ** 2, FLOOR)
    real = y[:, 0] - rho.real * x[:, 0] + rho.imag * x[:, 1]
    imag = y[:, 1] - rho.real * x[:, 1] - rho.imag * x[:, 0]
    first, second = (1 + z[:, 0] ** 2 + z[:, 1] ** 2 for z in (x, y))
    surprise = np.log((first + (real**2 + imag**2) / unexplained) / first / second)
    return np.tensordot(plan.weights, np.log((1 - 1 / n) / unexplained) - (n + 1) * surprise, 1)
