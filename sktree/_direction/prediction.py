"""Predict each channel from its own past and its parent, one row at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._arrays import Floats, Ints
from .._conditioning.autoregression import shorten
from .._recording import Recording
from .._workers import Workers
from .lagged import history


class Predictors(NamedTuple):
    """One model for each conditioned channel: own * child - taps * parent is white noise.

    Attributes
    ----------
    parents : ndarray of shape (n_channels,)
        -1 for a channel without one.
    first : ndarray of shape (n_channels,)
        The lag of the first tap.
    taps, own : ndarray of shape (n_channels, n_lags)
    variance : ndarray of shape (n_channels,)
    """

    parents: Ints
    first: Ints
    taps: Floats
    own: Floats
    variance: Floats

    def transfer(self, child: int, conditioning: Floats) -> tuple[Floats, Floats]:
        """Return the filter (b, a) from the parent to this channel, in their own units."""
        before, after = (np.trim_zeros(conditioning[k], "b") for k in (self.parents[child], child))
        while max(abs(f.sum()) / abs(f[0]) for f in (before, after)) < 1e-9:
            before, after = np.cumsum(before)[:-1], np.cumsum(after)[:-1]  # both were differenced
        b = np.convolve(np.r_[np.zeros(self.first[child]), self.taps[child]], before)
        a = np.convolve(np.trim_zeros(self.own[child], "b"), after)
        with np.errstate(over="ignore"):  # units may differ by more than a float can hold
            return shorten(b[None])[0] / a[0], a / a[0]


def errors(recording: Recording, model: Predictors, workers: Workers) -> Iterator[Floats]:
    """Yield, a chunk of rows at a time, the standardized errors and their standard deviations."""
    chunks = recording.chunks(least=2**13)
    return workers.run([partial(_chunk_errors, chunk, model) for chunk in chunks], "Predictions")


def log_density(error: Floats, deviation: Floats) -> Floats:
    """Return the Gaussian log-density of each value, from what `errors` yields."""
    with np.errstate(over="ignore"):
        return -(error**2 + np.log(2 * np.pi)) / 2 - np.log(deviation)


def _chunk_errors(chunk: Recording, model: Predictors) -> Floats:
    reach = int(model.first.max()) + model.taps.shape[1] + model.own.shape[1]
    x, times = history(chunk, reach)
    unknown = np.isnan(x)
    if chunk.gappy:
        unknown |= np.isnan(history(replace(chunk, conditioning=None), reach)[0])
    np.copyto(x, 0, where=unknown)

    result = np.empty((2, len(x), len(times)))
    for child, parent in enumerate(model.parents):
        terms = [(child, model.own[child], 0)]
        if parent >= 0:
            terms.append((parent, -model.taps[child], model.first[child]))
        error, variance = np.zeros(len(times)), np.full(len(times), model.variance[child])
        for source, weights, lag in terms:
            weights = shorten(weights[None])[0]
            error += np.convolve(x[source], weights)[times - lag]
            # An unknown value is taken as 0, and its variance of 1 widens the prediction.
            last = np.flatnonzero(unknown[source]).max(initial=0) + 1
            doubt = np.convolve(unknown[source, :last], weights**2)
            near = times[: np.searchsorted(times - lag, len(doubt))] - lag
            variance[: len(near)] += doubt[near]
        error[unknown[child, times]] = np.nan
        result[1, child] = np.sqrt(variance)
        result[0, child] = error / result[1, child]
    return result.mT
