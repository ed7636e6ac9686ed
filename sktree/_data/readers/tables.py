"""Read tables: pandas, polars and Arrow."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats, Ints, is_dask
from ..recording import Recording
from ..runs import SHORT_GAP, Runs
from ..source import Source
from ..time_index import read_index
from .arrays import real_values
from .numbers import read_column


def is_table(X: Any) -> bool:
    """Tell whether X has named columns."""
    return hasattr(X, "columns")


def read_table(X: Any) -> Source:
    """Read a table, with its rows where its index puts them."""
    frame = _as_frame(X)
    values = _values(frame)
    places, fs = read_index(frame.index)
    if (np.diff(places) == 1).all():
        return Source(_one_trial(values, np.array([len(values)]), np.array([0])), frame.columns, fs)
    recording, rows = _place_rows(values, places)
    return Source(recording, frame.columns, fs, rows)


def _as_frame(X: Any) -> pd.DataFrame:
    if is_dask(X):
        raise ValueError("X is a Dask DataFrame. Pass X.to_dask_array(lengths=True).")
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "column_names", X.columns)
        X = pd.DataFrame({name: X[name].to_numpy() for name in names})
    if X.columns.has_duplicates:
        repeated = X.columns[X.columns.duplicated()][0]
        raise ValueError(
            f"X has more than one column named {repeated!r}. Give each channel its own name."
        )
    return X


def _values(frame: pd.DataFrame) -> Floats:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(frame.dtypes)):
        return real_values(frame.to_numpy())
    columns = [read_column(label, column) for label, column in frame.items()]
    return real_values(np.array(columns).T)


def _place_rows(values: Floats, places: Ints) -> tuple[Recording, Ints]:
    """Put rows in order of time. Returns the recording, and where each row went.

    A short absence becomes rows of NaN. A long one ends the run, and takes no room.
    """
    order = np.argsort(places)
    steps = np.diff(places[order])
    ends_run = steps > SHORT_GAP + 1
    sorted_rows = np.append(0, np.cumsum(np.where(ends_run, 1, steps)))
    rows = sorted_rows[np.argsort(order)]

    dtype = np.float32 if values.dtype == np.float32 else np.float64
    placed = np.full((sorted_rows[-1] + 1, values.shape[1]), np.nan, dtype=dtype)
    placed[rows] = values
    lengths = np.diff(sorted_rows[1:][ends_run], prepend=0, append=len(placed))
    times = np.append(0, np.cumsum(steps)[ends_run])
    return _one_trial(placed, lengths, times), rows


def _one_trial(values: Floats, lengths: Ints, times: Ints) -> Recording:
    return Recording.of(values, Runs.end_to_end(lengths, np.zeros_like(lengths), times))
