"""Conditioning for a monitor: every fault shows, and no row is whitened with a made-up past.

A fit predicts the samples before a run from those after. A monitor may have none of those. Its
first rows get the shorter filters of the same autoregression, which leave errors of variance 1 too.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from .._data.recording import Recording
from .._data.survey import Survey
from .._utils.arrays import Floats
from .._utils.workers import Workers
from .conditioner import RobustConditioner
from .filters import takes_differences
from .track import Track

_LARGEST_REFLECTION = 1 - 1e-12  # only rounding gets a fitted filter beyond it


class Opening(NamedTuple):
    """How the first `order` rows of a run are whitened.

    Attributes
    ----------
    filters : ndarray of shape (n_columns, order, order)
        The matrix that turns those rows into errors of variance 1. A wandering channel has no
        level to be compared with, so its first error is 0.
    level : ndarray of shape (n_columns, order)
        The errors' means.
    likeness : ndarray of shape (n_columns, order)
        The correlation of each error with the one that a whole past would have left.
    """

    filters: Floats
    level: Floats
    likeness: Floats


@dataclass(frozen=True)
class Watcher(RobustConditioner):
    """A conditioner that mends and tames nothing, and has the fields of an `Opening` too."""

    opening_filters: Floats
    opening_level: Floats
    likeness: Floats

    @classmethod
    def of_new_data(
        cls, learned: RobustConditioner, survey: Survey, recording: Recording, workers: Workers
    ) -> Watcher:
        """Return the watcher of a view of new data."""
        in_phase = learned.in_phase_with(survey, recording, workers)
        kept = {field.name: getattr(in_phase, field.name) for field in fields(in_phase)}
        kept["bound"] = np.full_like(learned.bound, np.inf)
        filters, level, likeness = _opening(learned.filters, learned.level)
        return cls(**kept, opening_filters=filters, opening_level=level, likeness=likeness)

    def whiten(self, recording: Recording) -> tuple[Track, Floats]:
        """Return an extracted recording as a track, and conditioned in the same layout."""
        track, white = super().whiten(recording)
        first = track.start[:, None] + np.arange(self.likeness.shape[1])  # (n_runs, order)
        errors = track.x[:, first] @ self.opening_filters.mT - self.opening_level[:, None]
        white[:, first] = np.where(np.isnan(white[:, first]), np.nan, errors)
        return track, white


def _opening(filters: Floats, level: Floats) -> Opening:
    """Run Levinson's recursion backwards from whitening filters, shape (n_columns, order + 1)."""
    n_columns, order = len(filters), filters.shape[1] - 1
    matrix = np.zeros((n_columns, order, order))
    mean, likeness = np.zeros((2, n_columns, order))

    # A filter is some differences, and then one that whitens a stationary series.
    stationary, n_differences = filters / filters[:, :1], np.zeros(n_columns, dtype=np.intp)
    while (wanders := takes_differences(stationary)).any():
        stationary[wanders] = np.cumsum(stationary[wanders], axis=1)
        n_differences += wanders
    series_mean = level / filters[:, 0] / stationary.sum(axis=1)

    share = np.ones(n_columns)  # of the error's size that a whole past would leave
    for row in reversed(range(order)):
        # The row has a past of `row` samples, of which the differences use up some.
        longest = np.maximum(row + 1 - n_differences, 0)
        mirrored = longest[:, None] - np.arange(order + 1)
        backwards = np.take_along_axis(stationary, np.maximum(mirrored, 0), 1) * (mirrored >= 0)
        reflection = np.clip(backwards[:, 0], -_LARGEST_REFLECTION, _LARGEST_REFLECTION)
        reflection *= longest > 0
        left = 1 - reflection**2
        stationary = (stationary - reflection[:, None] * backwards) / left[:, None]
        share = share * np.sqrt(left) * (longest > 0)

        taps = stationary * (share * filters[:, 0])[:, None]
        mean[:, row], likeness[:, row] = taps.sum(axis=1) * series_mean, share
        for count in range(n_differences.max()):
            taps[n_differences > count] = np.diff(taps[n_differences > count], prepend=0)
        matrix[:, row, : row + 1] = taps[:, row::-1]
    return Opening(matrix, mean, likeness)
