"""Make every channel centred, white and free of wild values, without changing any true rate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._arrays import (
    Array,
    Floats,
    Ints,
    beside,
    is_dask,
    namespace,
    slices,
    to_host,
)
from .._input.survey import Survey
from .._recording import BLOCK, Recording
from .._runs import Runs
from .._workers import Workers
from .autoregression import MAX_ORDER, Track
from .confounders import subtract
from .gaps import long_gaps
from .outliers import tame


@dataclass(frozen=True)
class Conditioning:
    """What is done to each channel, in the order of the fields. The first axis is the channel.

    Attributes
    ----------
    scale : ndarray
        A power of two, which is 1 unless squares would overflow or vanish.
    center : ndarray of shape (n_channels, n_trials)
    taps : ndarray of shape (n_channels, n_confounders, n_lags), or None
        The confounders' effect.
    filters : ndarray of shape (n_channels, order + 1), or None
        Whitening, to unit variance. Without it, nothing below is done.
    bounds : ndarray of shape (n_channels, 2), or None
        The median of the whitened values, and how far from it they are wild.
    level : ndarray or None
        The mean that is left after taming those.
    """

    scale: Floats
    center: Floats
    taps: Floats | None = None
    filters: Floats | None = None
    bounds: Floats | None = None
    level: Floats | None = None

    def select(self, channels: Ints) -> Conditioning:
        """Return the conditioning of some channels."""
        parts = {name: part[channels] for name, part in vars(self).items() if part is not None}
        return Conditioning(**parts)

    def reach(self, gappy: bool) -> int:
        """Return how many rows on each side of a block bear on it."""
        return 3 * MAX_ORDER if gappy else 0 if self.filters is None else 2 * MAX_ORDER

    def polynomials(self) -> Floats:
        """Return, for each channel, the FIR filter from its own units to the conditioned ones."""
        return self.scale[:, None] * (1.0 if self.filters is None else self.filters)

    def apply(self, values: Array, runs: Runs, gappy: bool) -> Array:
        """Condition runs that lie end to end with their context, and drop the context."""
        length = runs.before + runs.length + runs.after
        x = self.centered(values, runs.trial, length)
        if self.filters is None and not gappy:
            return x
        x = to_host(x)
        if self.filters is None:
            fill = np.isnan(x)
            fill &= ~long_gaps(fill.T).T
            x = np.where(fill, 0, x)
            return beside(values, x if len(x) == runs.n_rows else x[runs.rows()])

        track = self.track(x, length, gappy)
        result = track.innovations(self.filters, self.level)
        if self.bounds is not None:
            tame(result, self.filters, self.bounds, track.room())
        if self.level is not None:
            result -= self.level[:, None]
        return beside(values, result[:, track.times(runs.before, runs.length)].T)

    def centered(self, values: Array, trial: Ints, length: Ints) -> Array:
        """Scale and centre runs of the given trials and lengths."""
        xp = namespace(values)
        x = xp.astype(values, xp.float64, copy=False)
        if (self.scale != 1).any():
            x = x * beside(x, self.scale)
        center = self.center.T[trial[0] if np.ptp(trial) == 0 else np.repeat(trial, length)]
        return x - beside(x, center)

    def track(self, x: Floats, length: Ints, gappy: bool) -> Track:
        """Lay centred runs out for whitening, less the confounders and with gaps bridged."""
        track = Track.lay_out(x, length)
        if self.taps is not None:
            subtract(track, self.taps)
        if gappy:
            track.bridge_gaps()
        return track


def center(found: Survey, columns: Ints, n_confounders: int) -> Recording:
    """Return some columns of a surveyed recording, less each trial's mean."""
    size = np.fmax.reduce(np.fmax(abs(found.low), abs(found.high)), axis=0)[columns]
    exponent = np.frexp(size)[1]
    scale = np.ldexp(1.0, np.where(abs(exponent) > 100, np.clip(-exponent, -1022, 1023), 0))
    conditioning = Conditioning(scale, np.nan_to_num(found.mean[:, columns] * scale).T)
    return replace(
        found.recording,
        columns=columns,
        n_confounders=n_confounders,
        conditioning=conditioning,
        gappy=bool(found.gappy[columns].any()),
    )


def hold(recording: Recording, workers: Workers) -> Recording:
    """Condition a recording once and keep the result, unless it lives on a cluster."""
    if recording.conditioning is None or is_dask(recording.values):
        return recording
    xp, n_channels = namespace(recording.values), recording.n_channels
    shape = (recording.runs.n_rows, len(recording.columns))
    samples = xp.empty(shape, dtype=xp.float64, device=recording.values.device)

    def fill(rows: slice, channels: slice) -> None:
        part = recording.select(channels).during(recording.runs.cover(rows)).samples()
        width = channels.stop - channels.start
        samples[rows, channels] = part[:, :width]
        if channels.start == 0 and recording.n_confounders:
            samples[rows, n_channels:] = part[:, width:]

    panels = slices(n_channels, max(32, BLOCK // shape[0]))
    times = slices(shape[0], BLOCK // panels[0].stop)
    list(workers.run([partial(fill, t, c) for t in times for c in panels], "Conditioning"))
    return recording.holding(samples)
