"""Turn whatever the user passed into a `Recording`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import check_array

from .._arrays import Array, Ints, is_dask, namespace, on_device, to_host
from .._conditioning.gaps import SHORT_GAP
from .._recording import Recording
from .._runs import Runs
from .time import read_index

_NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


@dataclass(frozen=True)
class Source:
    """A recording, with what only the report needs to know about it.

    Attributes
    ----------
    recording : Recording
    columns : Index or None
        The user's labels, if X has any.
    fs : float or None
        The sampling rate that a time index gives.
    rows : ndarray of int or None
        Where each of the user's rows lies in the recording, if any has moved.
    trials : list of int, tuple of int or None
        The trials' lengths if they came as a list, or the first two axes of a 3-D array.
    """

    recording: Recording
    columns: pd.Index | None = None
    fs: float | None = None
    rows: Ints | None = None
    trials: list[int] | tuple[int, int] | None = None

    @property
    def labels(self) -> pd.Index:
        """The user's labels, or else the columns' positions."""
        width = self.recording.values.shape[1]
        return pd.RangeIndex(width) if self.columns is None else self.columns.to_flat_index()

    def like_input(self, result: Array) -> Any:
        """Arrange one entry for each row of the recording as the user's rows were arranged."""
        result = result if self.rows is None else result[self.rows]
        if isinstance(self.trials, list):
            return np.split(result, np.cumsum(self.trials)[:-1])
        return result if self.trials is None else result.reshape(*self.trials, *result.shape[1:])

    def name(self, positions: Any) -> str:
        """List columns for a message."""
        names = [repr(label) for label in self.labels[positions[:10]].tolist()]
        more = f" and {len(positions) - 10} more" if len(positions) > 10 else ""
        return ", ".join(names) + more


def is_trial_list(X: Any) -> bool:
    """Tell a list of trials from a list of rows."""
    return isinstance(X, list | tuple) and len(X) > 0 and np.ndim(X[0]) == 2


def read(X: Any) -> Source:
    """Read an array, a table, a 3-D array of trials or a list of trials."""
    if is_trial_list(X):
        return _join([read(trial) for trial in X])
    if hasattr(X, "columns"):
        return _read_table(X)
    values = _read_array(X)
    *trials, n_times, n_columns = values.shape
    if trials:
        flat = (trials[0] * n_times, n_columns)
        values = (
            values.reshape(flat) if is_dask(values) else namespace(values).reshape(values, flat)
        )
    shape = (trials[0], n_times) if trials else None
    return Source(_recording(values, np.full(trials or 1, n_times)), trials=shape)


def _recording(values: Array, lengths: Ints, trials: Ints | None = None) -> Recording:
    runs = Runs.end_to_end(lengths, np.arange(len(lengths)) if trials is None else trials)
    single = str(values.dtype).endswith("float32")
    return Recording(values, runs, np.arange(values.shape[1]), single=single)


def _read_array(X: Any) -> Array:
    """Return real numbers in two or three dimensions, without a copy if X is that already."""
    if on_device(X):
        X = X.detach() if hasattr(X, "detach") else X
        xp = namespace(X)
        usable = X.ndim in (2, 3) and not xp.isdtype(X.dtype, "complex floating")
        if usable and get_config()["array_api_dispatch"] and 0 not in X.shape:
            return X
        X = to_host(X)
    if is_dask(X) and np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size. Call X.compute_chunk_sizes() first.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, np.matrix) or not (isinstance(X, np.ndarray) or is_dask(X)):
        X = check_array(
            np.asarray(X) if isinstance(X, np.matrix) else X,
            dtype=None,
            allow_nd=True,
            ensure_all_finite=False,
        )
    if X.ndim > 3:
        raise ValueError(
            f"X has {X.ndim} dimensions. Pass (n_times, n_channels), or trials as "
            "(n_trials, n_times, n_channels)."
        )
    if X.ndim < 2 or 0 in X.shape:
        check_array(np.empty(X.shape[-2:] if X.shape[0] else (0, 1)))  # in scikit-learn's words
    if X.dtype.kind not in "biuf":
        columns = np.asarray(X).reshape(-1, X.shape[-1]).T
        numbers = [_read_column(k, pd.Series(column)) for k, column in enumerate(columns)]
        X = np.stack(numbers, axis=-1).reshape(X.shape)
    return X


def _read_table(X: Any) -> Source:
    if is_dask(X):
        raise ValueError("X is a Dask DataFrame. Pass X.to_dask_array(lengths=True).")
    if not isinstance(X, pd.DataFrame):
        names = getattr(X, "column_names", X.columns)
        X = pd.DataFrame({name: X[name].to_numpy() for name in names})
    if X.columns.has_duplicates:
        raise ValueError(
            f"X has more than one column named {X.columns[X.columns.duplicated()][0]!r}. "
            "Give each channel its own name."
        )
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(X.dtypes)):
        values = _read_array(X.to_numpy())
    else:
        values = _read_array(np.array([_read_column(*item) for item in X.items()]).T)

    places, fs = read_index(X.index)
    if places is None or (np.diff(places) == 1).all():
        return Source(_recording(values, np.array([len(values)])), X.columns, fs)

    # A short absence becomes rows of NaN. A long one ends the run, and takes no room.
    order = np.argsort(places)
    steps = np.diff(places[order])
    long = steps > SHORT_GAP + 1
    sorted_rows = np.cumsum(np.r_[0, np.where(long, 1, steps)])
    rows = sorted_rows[np.argsort(order)]
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    placed = np.full((sorted_rows[-1] + 1, values.shape[1]), np.nan, dtype=dtype)
    placed[rows] = values
    lengths = np.diff(np.r_[0, sorted_rows[1:][long], len(placed)])
    return Source(_recording(placed, lengths, np.zeros_like(lengths)), X.columns, fs, rows)


def _read_column(label: Any, column: pd.Series) -> Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in _NUMBERS or column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "complex":
        raise ValueError(
            f"Complex data not supported: column {label!r} holds complex numbers. "
            "Pass the real signal."
        )
    if kind.startswith(("date", "time", "period")):
        raise ValueError(
            f"Column {label!r} holds dates or times. Make it the index: X.set_index({label!r})."
        )
    values = column.dropna()
    text = values[[isinstance(value, str | bytes) for value in values]]
    if len(text):
        words = text[pd.to_numeric(text, errors="coerce").isna()]
        raise ValueError(
            f"Column {label!r} holds text, such as {(words if len(words) else text).iloc[0]!r}. "
            "Drop it, convert it with pd.to_numeric or, if it holds dates, parse it with "
            "pd.to_datetime and pass it to set_index."
        )
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except TypeError as error:
        raise TypeError(f"Column {label!r} does not hold real numbers: {error}") from error


def _join(trials: list[Source]) -> Source:
    first = trials[0]
    for number, trial in enumerate(trials):
        if not trial.labels.equals(first.labels):
            raise ValueError(
                f"Trial {number} has the columns {trial.name(trial.recording.columns)}, but trial "
                f"0 has {first.name(first.recording.columns)}. Give every trial the same "
                "columns, in the same order."
            )
    rates = [trial.fs for trial in trials if trial.fs]
    if rates and max(rates) > 1.05 * min(rates):
        raise ValueError(
            f"The trials are sampled at different rates, from {min(rates):g} Hz to "
            f"{max(rates):g} Hz. Bring them to one rate with resample."
        )
    parts = [trial.recording.values for trial in trials]
    values = namespace(parts[0]).concat(parts) if on_device(parts[0]) else np.concatenate(parts)
    lengths = [trial.recording.runs.length for trial in trials]
    numbers = np.repeat(np.arange(len(trials)), [len(length) for length in lengths])
    sizes = np.array([part.shape[0] for part in parts])
    rows = [
        start + (np.arange(size) if trial.rows is None else trial.rows)
        for trial, start, size in zip(trials, np.cumsum(sizes) - sizes, sizes, strict=True)
    ]
    recording = _recording(values, np.concatenate(lengths), numbers)
    fs = float(np.median(rates)) if rates else None
    return Source(recording, first.columns, fs, np.concatenate(rows), list(map(len, rows)))
