"""What a table's index says about time: the order of the rows, the gaps and the sampling rate."""

from __future__ import annotations

import numpy as np
import pandas as pd

from .._arrays import Floats, Ints
from .._conditioning.gaps import SHORT_GAP

_DAY = 86_400.0


def read_index(index: pd.Index) -> tuple[Ints | None, float | None]:
    """Return each row's place on a regular grid, and the sampling rate in hertz.

    Either is None where the index doesn't tell it.
    """
    if isinstance(index, pd.RangeIndex) or len(index) < 2:
        return None, None
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif index.inferred_type in ("date", "datetime", "datetime64"):
        index = index if isinstance(index, pd.DatetimeIndex) else pd.DatetimeIndex(list(index))
    elif index.inferred_type in ("timedelta", "timedelta64"):
        index = index if isinstance(index, pd.TimedeltaIndex) else pd.TimedeltaIndex(list(index))
    elif index.dtype.kind in "iuf":
        return _numeric_places(index), None
    else:
        return None, None

    if index.hasnans:
        raise ValueError(
            f"The time index has no timestamp in row {index.isna().argmax()}. "
            "Drop such rows with X[X.index.notna()]."
        )
    if index.has_duplicates:
        raise ValueError(
            f"The time index repeats the timestamp {index[index.duplicated()][0]}. "
            "Put the rows on a regular grid first, for example with X.resample(step).mean()."
        )
    order = index.argsort()
    steps, seconds = _time_steps(index[order])
    places = np.empty(len(index), dtype=np.int64)
    places[order] = np.cumsum(np.r_[0, steps])
    return places, 1 / seconds


def _numeric_places(index: pd.Index) -> Ints | None:
    intervals = np.diff(index.to_numpy(dtype=float, na_value=np.nan))
    grid = _grid(intervals) if (np.isfinite(intervals) & (intervals > 0)).all() else None
    if grid is None or np.median(grid[0]) > 1:  # any integers lie on some grid
        return None
    return np.cumsum(np.r_[0, grid[0]])


def _time_steps(index: pd.Index) -> tuple[Ints, float]:
    """Return the grid steps between sorted timestamps, and the seconds in one step."""
    intervals = ((index[1:] - index[:-1]) / pd.Timedelta(seconds=1)).to_numpy()
    if isinstance(index, pd.DatetimeIndex) and abs(np.median(intervals) / _DAY - 1) < 0.1:
        days = np.rint(intervals / _DAY).astype(np.int64)
        weekdays = np.bincount(index.day_of_week, minlength=7)
        if days.min() == 1 and days.sum() >= 7 and weekdays.min() == 0:
            # A working calendar: weekends and holidays are not gaps.
            return np.where(days <= 7, 1, days * np.count_nonzero(weekdays) // 7), _DAY
    grid = _grid(intervals)
    if grid is None:
        raise ValueError(
            f"The time index has no regular step: rows are from {intervals.min():g} s to "
            f"{intervals.max():g} s apart. Put them on a regular grid first, for example with "
            "X.resample(step).mean()."
        )
    return grid


def _grid(intervals: Floats) -> tuple[Ints, float] | None:
    """Find the step of which all intervals are whole multiples, give or take some jitter."""
    for guess in (np.quantile(intervals, 0.5, method="lower"), intervals.min()):
        step = intervals[np.rint(intervals / guess) == 1].mean()
        steps = np.rint(intervals / step)
        short = steps <= SHORT_GAP + 1  # after a long gap the grid may start anew
        step = intervals[short].sum() / steps[short].sum()
        error = intervals[short] / step - steps[short]
        # Jitter stays near the grid, whereas irregular steps wander off it.
        on_grid = abs(error).max() < 0.1 or np.ptp(np.cumsum(error)) < 1
        if steps.min() >= 1 and on_grid and np.mean(steps == 1) >= 0.1:
            return steps.astype(np.int64), float(step)
    return None
