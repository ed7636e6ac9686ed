"""What a table's index says about time: the order of the rows, the gaps and the sampling rate."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._utils.arrays import Floats, Ints
from .runs import SHORT_GAP

_DAY = 86_400.0  # seconds
_WEEK = 7  # days
_ABOUT_DAILY = 0.1  # a clock change makes a day 4% longer or shorter
_JITTER = 0.1  # steps by which any one interval may be off the grid
_LEAST_SINGLE_STEPS = 0.1  # share of the intervals; any times at all lie on a grid fine enough


class Timing(NamedTuple):
    """Each row's place on a regular grid, and the sampling rate in hertz if it is known."""

    places: Ints
    fs: float | None


class _Grid(NamedTuple):
    """The whole steps between rows, shape (n_rows - 1,), and the size of one step."""

    steps: Ints
    size: float

    def places(self) -> Ints:
        return np.append(0, np.cumsum(self.steps))


def read_index(index: pd.Index) -> Timing:
    """Read an index. One that says nothing about time leaves the rows as they stand."""
    if not isinstance(index, pd.RangeIndex) and len(index) >= 2:
        if (times := _as_times(index)) is not None:
            return _read_times(times)
        if index.dtype.kind in "iuf" and (grid := _numeric_grid(index)):
            return Timing(grid.places(), fs=None)
    return Timing(np.arange(len(index)), fs=None)


def _as_times(index: pd.Index) -> pd.Index | None:
    """Return timestamps or durations of any type as pandas' own."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return index
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    if index.inferred_type in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(list(index))
    if index.inferred_type in ("timedelta", "timedelta64"):
        return pd.TimedeltaIndex(list(index))
    return None


def _read_times(times: pd.Index) -> Timing:
    if times.hasnans:
        raise ValueError(
            f"The time index has no timestamp in row {times.isna().argmax()}. "
            "Drop such rows with X[X.index.notna()]."
        )
    if times.has_duplicates:
        raise ValueError(
            f"The time index repeats the timestamp {times[times.duplicated()][0]}. "
            "Put the rows on a regular grid first, for example with X.resample(step).mean()."
        )
    order = times.argsort()
    ordered = times[order]
    intervals = ((ordered[1:] - ordered[:-1]) / pd.Timedelta(seconds=1)).to_numpy()
    grid = _working_days(ordered, intervals) or _regular_grid(intervals)
    if grid is None:
        raise ValueError(
            f"The time index has no regular step: rows are from {intervals.min():g} s to "
            f"{intervals.max():g} s apart. Put them on a regular grid first, for example with "
            "X.resample(step).mean()."
        )
    places = np.empty(len(times), dtype=np.int64)
    places[order] = grid.places()
    return Timing(places, fs=1 / grid.size)


def _numeric_grid(index: pd.Index) -> _Grid | None:
    """Find the grid of numbers that rise, mostly by one step. Other numbers are not times."""
    intervals = np.diff(index.to_numpy(dtype=float, na_value=np.nan))
    if not (np.isfinite(intervals) & (intervals > 0)).all():
        return None
    grid = _regular_grid(intervals)
    return grid if grid and np.median(grid.steps) <= 1 else None


def _working_days(times: pd.Index, intervals: Floats) -> _Grid | None:
    """Find a daily calendar that always skips some weekday. Its holidays are not gaps either."""
    daily = abs(np.median(intervals) / _DAY - 1) < _ABOUT_DAILY
    if not (daily and isinstance(times, pd.DatetimeIndex)):
        return None
    days = np.rint(intervals / _DAY).astype(np.int64)
    n_working = np.count_nonzero(np.bincount(times.day_of_week))
    if days.min() != 1 or days.sum() < _WEEK or n_working == _WEEK:
        return None
    return _Grid(np.where(days <= _WEEK, 1, days * n_working // _WEEK), _DAY)


def _regular_grid(intervals: Floats) -> _Grid | None:
    """Find the step of which all intervals are whole multiples, give or take some jitter."""
    for guess in (np.quantile(intervals, 0.5, method="lower"), intervals.min()):
        size = intervals[np.rint(intervals / guess) == 1].mean()
        steps = np.rint(intervals / size)
        short = steps <= SHORT_GAP + 1  # after a long gap the grid may start anew
        size = intervals[short].sum() / steps[short].sum()
        error = intervals[short] / size - steps[short]
        # Jitter stays near the grid, whereas irregular steps wander off it.
        on_grid = abs(error).max() < _JITTER or np.ptp(np.cumsum(error)) < 1
        if on_grid and steps.min() >= 1 and np.mean(steps == 1) >= _LEAST_SINGLE_STEPS:
            return _Grid(steps.astype(np.int64), float(size))
    return None
