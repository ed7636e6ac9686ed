"""Fit and apply each channel's own autoregression.

Arrays here have shape (n_channels, n_times). A filter is a row (1, -a1, -a2, ...).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arrays import Bools, Floats, Ints, ranges
from .gaps import corrections, draw_lines, extend, long_gaps
from .tones import has_tone

MAX_ORDER = 32

# "each": every channel as white as it gets. "shared": one filter for all, which keeps zero-lag
# mixtures at zero lag. "mild": only slow or tonal channels, and only as far as they need.
Whitening: TypeAlias = Literal["each", "shared", "mild"]


@dataclass
class Track:
    """Runs laid out for filtering, with `MAX_ORDER` samples of room before and after each."""

    x: Floats
    start: Ints
    length: Ints
    gaps: Ints | None = None  # flat positions of the filled samples
    lost: Bools | None = None  # long gaps
    guessed: Ints | None = None  # those of `gaps` that begin or end a run

    @classmethod
    def lay_out(cls, samples: Floats, length: Ints) -> Track:
        """Take runs that lie end to end in an array of shape (n_rows, n_channels)."""
        start = np.cumsum(length + MAX_ORDER) - length
        width = -(-(start[-1] + length[-1]) // MAX_ORDER) * MAX_ORDER + MAX_ORDER
        track = cls(np.zeros((samples.shape[1], width)), start, length)
        track.x[:, track.times()] = samples.T
        return track

    def times(self, skip: Ints | int = 0, length: Ints | None = None) -> Ints | slice:
        """Return the positions of the runs, or of a part of each."""
        start, length = self.start + skip, self.length if length is None else length
        return slice(start[0], start[0] + length[0]) if len(start) == 1 else ranges(start, length)

    def room(self) -> Bools:
        """Mark the positions between runs."""
        room = np.ones(self.x.shape[1], dtype=bool)
        room[self.times()] = False
        return room

    def bridge_gaps(self) -> None:
        """Note where values are missing, draw lines through short gaps and zero the long."""
        missing = np.isnan(self.x)
        if missing.any():
            self.lost = long_gaps(missing)
            self.gaps = np.flatnonzero(missing & ~self.lost)
            room = self.room()
            self.x[:, room] = np.nan
            self.guessed = draw_lines(self.x, self.gaps)
            self.x[:, room] = 0
            np.copyto(self.x, 0, where=np.isnan(self.x))

    def innovations(self, filters: Floats, level: Floats | None = None) -> Floats:
        """Whiten the runs. The result is NaN in long gaps, and until the filter is past them.

        Short gaps get the values that keep the result closest to `level`, by default its median.
        """
        order = filters.shape[1] - 1
        self._backcast(filters)
        result = convolve(self.x, filters)
        if self.gaps is None or self.lost is None or self.guessed is None:
            return result
        unknown = extend(self.lost, order)
        ignored = unknown | self.room()
        if level is None:
            level = quantiles(result[:, ::7], ~ignored[:, ::7], lambda n: [n // 2])[0][:, 0]
        if len(self.gaps) > len(self.guessed):
            result -= level[:, None]
            np.copyto(result, 0, where=ignored)
            gradient = convolve(result, filters, backwards=True)
            self.x.reshape(-1)[self.gaps] += corrections(gradient, self.gaps, filters)
            self._backcast(filters)
            result = convolve(self.x, filters)
        # What comes of a mere guess says nothing, but is too little to cost a segment.
        after = self.guessed[:, None] + np.arange(order + 1)
        result.reshape(-1)[after] = level[self.guessed // result.shape[1], None]
        np.copyto(result, np.nan, where=unknown)
        return result

    def _backcast(self, filters: Floats) -> None:
        """Predict the samples before each run, so that its first rows need not be dropped."""
        order = filters.shape[1] - 1
        times = self.start[:, None] + np.arange(-order, order)
        heads = self.x.take(times, axis=1)
        heads[:, :, order:] *= np.arange(order) < self.length[:, None]
        weights = -filters[:, None, 1:] / filters[:, None, :1]
        for t in reversed(range(order)):
            np.vecdot(heads[:, :, t + 1 : t + 1 + order], weights, out=heads[:, :, t])
        self.x[:, times[:, :order]] = heads[:, :, :order]


def convolve(x: Floats, filters: Floats, backwards: bool = False) -> Floats:
    """Filter each row of a track with its own filter, as two matrix products a row."""
    order = filters.shape[1] - 1
    if order == 0:
        return x * filters
    size = max(8, 1 << (order - 1).bit_length())
    padded = np.zeros((len(x), 3 * size - 1))
    padded[:, size - 1 : size + order] = filters
    toeplitz = np.ascontiguousarray(sliding_window_view(padded, 2 * size, axis=1)[:, ::-1])
    near, far = toeplitz[:, :, :size], toeplitz[:, :, size:]
    blocks = x.reshape(len(x), -1, size)
    if backwards:
        result = blocks @ near.mT
        result[:, :-1] += blocks[:, 1:] @ far.mT
    else:
        result = blocks @ near
        result[:, 1:] += blocks[:, :-1] @ far
    return result.reshape(x.shape)


def fit_filters(x: Floats, taper: Floats, whitening: Whitening, differenced: int = 0) -> Floats:
    """Solve the Yule-Walker equations of the tapered rows, with the order chosen by AIC.

    A fitted filter only nearly cancels a drift or a step, and what is left looks like coupling.
    So a row whose spectrum soars at frequency 0 is differenced first, at most twice.
    """
    taper = np.broadcast_to(taper, x.shape)
    n_samples = np.maximum(np.vecdot(taper, taper), 1)
    z = x * taper
    z -= (np.vecdot(z, taper) / n_samples)[:, None] * taper
    most = np.minimum(MAX_ORDER - differenced, n_samples // 12)

    span = z.shape[1] - MAX_ORDER  # a track ends in that much room
    lagged = sliding_window_view(z, span, axis=1)[:, : int(most.max()) + 1]
    correlation = np.vecdot(lagged, z[:, None, :span])
    correlation /= np.where(correlation[:, :1] > 0, correlation[:, :1], 1)
    correlation[:, 0] = 1 + 1e-13  # keeps a pure tone's equations solvable
    if whitening == "shared":
        correlation[:], n_samples[:], most[:] = correlation.mean(0), n_samples.max(), most.max()

    filters, error = _levinson(correlation)
    orders, channels = np.arange(error.shape[1]), np.arange(len(x))
    aic = n_samples[:, None] * np.log(error) + 2 * orders
    order = np.where(orders <= most[:, None], aic, np.inf).argmin(axis=1)
    best = filters[order, channels]
    soars = abs(best @ np.exp(1j * np.pi * orders / MAX_ORDER)) ** 2 > 20 * best.sum(axis=1) ** 2
    if whitening == "mild":
        left = error / error[channels, order][:, None]
        least = np.where((left[:, 0] < 4) & (not differenced), 0, (left < 1.5).argmax(axis=1))
        order = np.where((least > 3) | has_tone(z), order, least)
    result = np.zeros((len(x), MAX_ORDER + 1))
    result[:, : len(orders)] = filters[order, channels]

    if differenced < 2 and soars.any():
        steps = np.diff(x[soars], axis=1, prepend=0)
        narrower = np.minimum(taper[soars], np.roll(taper[soars], 1, axis=1))
        inner = fit_filters(steps, narrower, whitening, differenced + 1)
        result[soars] = np.diff(inner, axis=1, prepend=0)
    return result


def quantiles(x: Floats, used: Bools, places: Callable[[Ints], list[Ints]]) -> tuple[Floats, Ints]:
    """Return each row's used values at `places(count)` in sorted order, and the count."""
    ordered = np.sort(np.where(used, x, np.nan), axis=1)
    count = np.count_nonzero(~np.isnan(ordered), axis=1)
    index = np.maximum(np.stack(places(count), axis=1), 0)
    return np.nan_to_num(np.take_along_axis(ordered, index, axis=1)), count


def shorten(filters: Floats) -> Floats:
    """Drop the trailing taps that are zero in every filter."""
    return filters[:, : np.flatnonzero(filters.any(axis=0)).max(initial=0) + 1]


def _levinson(correlation: Floats) -> tuple[Floats, Floats]:
    """Return the filters of every order, (n_orders, n_channels, n_orders), and their errors."""
    n_channels, n_orders = correlation.shape
    filters = np.zeros((n_orders, n_channels, n_orders))
    filters[0, :, 0] = 1
    error = np.ones((n_orders, n_channels))
    for order in range(1, n_orders):
        last = filters[order - 1, :, : order + 1]
        reflection = np.vecdot(last, correlation[:, order::-1]) / error[order - 1]
        reflection *= abs(reflection) < 1  # only rounding gets it there
        filters[order, :, : order + 1] = last - reflection[:, None] * last[:, ::-1]
        error[order] = error[order - 1] * (1 - reflection**2)
    return filters, error.T
