"""Cut a recording into segments and transform them: equations 7 and 8."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from scipy import fft

from .._arrays import Array, Floats, batch, beside, namespace, ranges, slices, take, to_host
from .._recording import BLOCK, CHUNK, Recording
from .._workers import Workers
from .plan import Plan


@dataclass(frozen=True)
class Coefficients:
    """Fourier coefficients, laid out so that one frequency is one real matrix.

    Attributes
    ----------
    parts : array of shape (n_frequencies, 2, n_segments, n_channels)
        Real and imaginary parts. They are zero for a segment that a channel lacks.
    present : array of shape (n_segments, n_channels), or None
        1 where a channel has the segment, else 0. None if no channel lacks any.
    """

    parts: Array
    present: Array | None = None

    def select(
        self, frequencies: slice = slice(None), channels: slice = slice(None)
    ) -> Coefficients:
        """Return a view of some frequencies and channels."""
        present = None if self.present is None else self.present[:, channels]
        return Coefficients(self.parts[frequencies, :, :, channels], present)

    def mask(self) -> Array:
        """Return `present`, spelled out if it is None."""
        if self.present is not None:
            return self.present
        return namespace(self.parts).ones_like(self.parts[0, 0, ...])

    def complex(self) -> Floats:
        """Return a complex NumPy array of shape (n_frequencies, n_segments, n_channels)."""
        parts = to_host(self.parts)
        return parts[:, 0] + 1j * parts[:, 1]


def n_segments(recording: Recording, plan: Plan) -> int:
    """Count the segments in all runs."""
    return int(recording.runs.count(plan.length, plan.step).sum())


def blocks(recording: Recording, plan: Plan, least: int = 1) -> Iterator[Coefficients]:
    """Yield the coefficients of a few segments at a time, `least` or more where memory allows."""
    width = plan.length * len(recording.columns)
    most = max(batch(recording.values, BLOCK) // width, min(least, CHUNK // width))
    for runs in recording.runs.split(most, plan.length, plan.step):
        yield coefficients(recording.during(runs), plan)


def coefficients(recording: Recording, plan: Plan) -> Coefficients:
    """Return the coefficients of all segments, free of the confounders."""
    return transform(segments(recording, plan), recording, plan)


def segments(recording: Recording, plan: Plan) -> Array:
    """Return the conditioned segments, shape (n_segments, length, n_columns)."""
    samples, runs = recording.samples(), recording.runs
    counts = runs.count(plan.length, plan.step)
    if plan.step == plan.length and len(counts) == 1:
        samples = samples[: int(counts[0]) * plan.length, :]
    else:
        starts = np.repeat(np.cumsum(runs.length) - runs.length, counts)
        starts += plan.step * ranges(np.zeros_like(counts), counts)
        samples = take(samples, (starts[:, None] + np.arange(plan.length)).ravel(), axis=0)
    return namespace(samples).reshape(samples, (-1, plan.length, samples.shape[1]))


def transform(segments: Array, recording: Recording, plan: Plan) -> Coefficients:
    """Return the coefficients of some segments of a recording, free of the confounders."""
    found = _transform(segments, plan, recording.gappy)
    if recording.n_confounders == 0:
        return found
    gains = recording.gains
    if gains is None:
        gains = _solve(_normal_equations(found, recording.n_confounders))
    z, present = _with_confounders(found, recording.n_confounders)
    n_channels = recording.n_channels
    z = (z[..., :n_channels] - z[..., n_channels:] @ gains.transpose(1, 2, 0)) * present
    parts = beside(found.parts, np.stack([z.real, z.imag], axis=1))
    return Coefficients(parts, None if present.all() else beside(parts, present))


def with_gains(recording: Recording, plan: Plan, workers: Workers) -> Recording:
    """Regress every channel on the confounders at each frequency, and keep the gains."""
    if recording.n_confounders == 0:
        return recording
    groups = [
        [
            partial(_chunk_equations, chunk, plan)
            for chunk in recording.select(panel).chunks(1, plan.length, plan.step)
        ]
        for panel in slices(recording.n_channels, 256)
    ]
    gains = np.concatenate(list(workers.totals(groups, "Confounders", _solve)))
    return replace(recording, gains=gains)


def _transform(x: Array, plan: Plan, gappy: bool) -> Coefficients:
    xp = namespace(x)
    length, half = plan.length, (plan.length + 1) // 2
    if plan.window != "boxcar":
        x = x * beside(x, plan.taper[:, None])
    shift = _half_bin_shift(length, x.shape[2] if length * x.shape[2] <= BLOCK // 8 else 1)
    parts = xp.empty((half, 2, x.shape[0], x.shape[2]), dtype=xp.float64, device=x.device)

    def spectrum(z: Array) -> Array:
        z = fft.fft(z, axis=1, overwrite_x=True) if xp is np else xp.fft.fft(z, axis=1)
        return xp.permute_dims(z, (1, 0, 2))

    if length % 2:
        z = spectrum(x * beside(x, shift))[:half, ...]
        parts[:, 0, ...], parts[:, 1, ...] = xp.real(z), xp.imag(z)
    else:
        # An FFT of half the length gives bins 0, 2, 4, ..., and the upper ones mirror 1, 3, ...
        # Swapping their parts conjugates them, but for a phase that cancels in every product.
        z = xp.empty((x.shape[0], half, x.shape[2]), dtype=xp.complex128, device=x.device)
        xp.real(z)[...], xp.imag(z)[...] = x[:, half:, :], x[:, :half, :]
        z *= beside(x, shift)
        z = spectrum(z)
        lower = z[: (half + 1) // 2, ...]
        parts[::2, 0, ...], parts[::2, 1, ...] = xp.real(lower), xp.imag(lower)
        if half > 1:
            upper = xp.flip(z[(half + 1) // 2 :, ...], axis=0)
            parts[1::2, 0, ...], parts[1::2, 1, ...] = xp.imag(upper), xp.real(upper)
    if plan.bands is not None:
        parts = take(parts, plan.bins, axis=0)

    # One missing sample has spread to every frequency of its segment.
    if not gappy or not xp.any(lacking := xp.isnan(parts[0, 0, ...] + parts[0, 1, ...])):
        return Coefficients(parts)
    parts = xp.where(lacking, xp.zeros_like(parts[0, 0, ...]), parts)
    return Coefficients(parts, xp.astype(~lacking, xp.float64))


@lru_cache(maxsize=32)
def _half_bin_shift(length: int, n_columns: int) -> Floats:
    """Return what moves an FFT's bins to the paper's. Spelled out by column, it applies faster."""
    n = np.arange(length if length % 2 else length // 2)[:, None]
    return np.exp(-1j * np.pi * n / length).repeat(n_columns, axis=1)


def _with_confounders(found: Coefficients, q: int) -> tuple[Floats, Floats]:
    """Return all coefficients, and the segments that each channel shares with the confounders."""
    present = to_host(found.mask())
    return found.complex(), present[:, :-q] * present[:, -q:].all(axis=1, keepdims=True)


def _normal_equations(found: Coefficients, q: int) -> Floats:
    """Return shape (n_channels, n_frequencies, q, q + 1), with the right-hand side last."""
    z, present = _with_confounders(found, q)
    c = z[..., -q:]
    outer = (c.conj()[..., :, None] * c[..., None, :]).reshape(*c.shape[:2], q * q)
    gram = (present.T @ outer).reshape(len(z), -1, q, q)
    target = (z[..., :-q] * present).mT @ c.conj()
    return np.concatenate([gram, target[..., None]], axis=-1).swapaxes(0, 1)


def _chunk_equations(chunk: Recording, plan: Plan) -> Floats:
    found = _transform(segments(chunk, plan), plan, chunk.gappy)
    return _normal_equations(found, chunk.n_confounders)


def _solve(equations: Floats) -> Floats:
    """Return the gains, shape (n_channels, n_frequencies, q). Confounders may be collinear."""
    gram, target = equations[..., :-1], equations[..., -1:]
    size = np.sqrt(np.einsum("...ii->...i", gram).real)[..., None]
    size[size == 0] = 1
    unit = gram / size / size.mT + 1e-13 * np.eye(gram.shape[-1])
    return (np.linalg.solve(unit, target / size) / size)[..., 0]
