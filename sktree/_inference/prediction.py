"""Predict each channel from its own past and its parent, one row at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._conditioning.conditioner import RobustConditioner
from .._conditioning.filters import shorten
from .._data.recording import Recording
from .._structure.directions.lagged import history
from .._structure.directions.predictors import NO_PARENT, Models, Predictors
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


def predictive_gain(recording: Recording, models: Models, workers: Workers) -> float:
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
        assert isinstance(chunk.transform, RobustConditioner)
        self_filled = ~chunk.transform.fills.astype(bool)[:, None]  # a neighbour's fill is sound
        unknown |= np.isnan(history(replace(chunk, transform=None), reach).x) & self_filled
    np.copyto(x, 0, where=unknown)
    return _Past(x, times, unknown)


def _errors(past: _Past, model: Predictors) -> Errors:
    errors, deviations = np.empty((2, len(past.x), len(past.times)))
    for child, parent in enumerate(model.parents):
        error = np.zeros(len(past.times))
        variance = np.full(len(past.times), model.variance[child])
        _add_term(past, child, model.own[child], 0, error, variance)
        if parent != NO_PARENT:
            _add_term(past, parent, -model.taps[child], model.first[child], error, variance)
        error[past.unknown[child, past.times]] = np.nan
        deviations[child] = np.sqrt(variance)
        errors[child] = error / deviations[child]
    return Errors(errors.T, deviations.T)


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
