"""Predict each channel from its own past and its parents, one row at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._conditioning.conditioner import RobustConditioner
from .._conditioning.filters import shorten
from .._data.recording import Recording
from .._structure.directions.lagged import history
from .._structure.directions.predictors import Models, Predictors
from .._structure.drivers.removal import Undriven
from .._utils.arrays import Bools, Floats, Ints
from .._utils.workers import Reading, Workers

_LEAST_CHUNK_ROWS = 2**13  # each chunk reads its past again, and makes a few calls a channel


class Errors(NamedTuple):
    """Prediction errors in standard deviations, and those, shape (n_rows, n_channels)."""

    error: Floats
    deviation: Floats

    def log_density(self) -> Floats:
        """Return the Gaussian log-density of each value."""
        with np.errstate(over="ignore"):
            return -(self.error**2 + np.log(2 * np.pi)) / 2 - np.log(self.deviation)


class _Past(NamedTuple):
    """A `History` with 0 for what is `unknown`: missing, filled in or before the run."""

    x: Floats
    times: Ints
    unknown: Bools


def prediction_errors(
    recording: Recording, model: Predictors, workers: Workers
) -> Iterator[Errors]:
    """Yield the errors, a chunk of rows at a time."""
    chunks = recording.chunks(least=_LEAST_CHUNK_ROWS)
    return workers.run([Reading(_chunk_errors, chunk, model) for chunk in chunks], "Predictions")


def predictive_gain(models: Models, recording: Recording, workers: Workers) -> float:
    """Return the log-likelihood per sample that the parents add."""
    chunks = recording.chunks(least=_LEAST_CHUNK_ROWS)
    gains = workers.run([Reading(_chunk_gain, chunk, models) for chunk in chunks], "Score")
    return float(sum(gains)) / recording.n_rows


def _chunk_errors(chunk: Recording, model: Predictors) -> Errors:
    return _errors(_read_past(chunk, model.reach), model)


def _chunk_gain(chunk: Recording, models: Models) -> float:
    past = _read_past(chunk, models.joint.reach)
    joint, alone = (np.nansum(_errors(past, model).log_density()) for model in models)
    return joint - alone


def _read_past(chunk: Recording, reach: int) -> _Past:
    x, times = history(chunk, reach)
    unknown = np.isnan(x)
    if chunk.gappy:
        conditioner = chunk.transform
        if isinstance(conditioner, Undriven):
            conditioner = conditioner.conditioner
        assert isinstance(conditioner, RobustConditioner)
        self_filled = ~conditioner.fills.astype(bool)[:, None]  # a neighbour's fill is sound
        unknown |= np.isnan(history(replace(chunk, transform=None), reach).x) & self_filled
    np.copyto(x, 0, where=unknown)
    return _Past(x, times, unknown)


def _errors(past: _Past, model: Predictors) -> Errors:
    error = np.zeros((len(past.x), len(past.times)))
    variance = model.variance[:, None].repeat(len(past.times), axis=1)
    for child, own in enumerate(model.own):
        _add_term(past, child, own, 0, error[child], variance[child])
    for (parent, child), first, taps in zip(model.arcs, model.first, model.taps, strict=True):
        _add_term(past, parent, -taps, first, error[child], variance[child])
    error[past.unknown[:, past.times]] = np.nan
    deviation = np.sqrt(variance, out=variance)
    return Errors((error / deviation).T, deviation.T)


def _add_term(
    past: _Past, channel: int, taps: Floats, first_lag: int, error: Floats, variance: Floats
) -> None:
    """Add one filtered channel to an error, in place.

    An unknown value is taken as 0, and its variance of 1 widens the prediction.
    """
    taps, times = shorten(taps[None])[0], past.times - first_lag
    error += np.convolve(past.x[channel], taps)[times]
    last_unknown = np.flatnonzero(past.unknown[channel]).max(initial=0)
    doubt = np.convolve(past.unknown[channel, : last_unknown + 1], taps**2)
    n_affected = np.searchsorted(times, len(doubt))
    variance[:n_affected] += doubt[times[:n_affected]]
