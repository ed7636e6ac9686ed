"""Read arrays: NumPy's, masked ones, memmaps, nested lists, Dask's and those on a device."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.utils import check_array

from ..._utils.arrays import Array, is_dask, namespace, on_device, to_host
from ..recording import Recording
from ..runs import Runs
from ..source import Source
from .numbers import read_column


def read_array(X: Any) -> Source:
    """Read shape (n_times, n_columns), or (n_trials, n_times, n_columns)."""
    values = real_values(X)
    if values.ndim == 2:
        return Source(Recording.of(values, _equal_trials(1, values.shape[0])))
    n_trials, n_times, n_columns = values.shape
    flat = (n_trials * n_times, n_columns)
    values = values.reshape(flat) if is_dask(values) else namespace(values).reshape(values, flat)
    recording = Recording.of(values, _equal_trials(n_trials, n_times))
    return Source(recording, layout="stack", trial_lengths=(n_times,) * n_trials)


def real_values(X: Any) -> Array:
    """Return real numbers in two or three dimensions, without a copy if X is that already."""
    if on_device(X):
        X = X.detach() if hasattr(X, "detach") else X
        if _stays_on_device(X):
            return X
        X = to_host(X)
    if is_dask(X) and np.isnan(X.shape).any():
        raise ValueError("X has chunks of unknown size. Call X.compute_chunk_sizes() first.")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, np.matrix):
        X = np.asarray(X)
    if not (isinstance(X, np.ndarray) or is_dask(X)):
        X = check_array(X, dtype=None, allow_nd=True, ensure_all_finite=False)
    _check_dimensions(X.shape)
    if X.dtype.kind not in "biuf":
        columns = np.asarray(X).reshape(-1, X.shape[-1]).T
        numbers = [read_column(k, pd.Series(column)) for k, column in enumerate(columns)]
        X = np.stack(numbers, axis=-1).reshape(X.shape)
    return X


def _equal_trials(n_trials: int, n_times: int) -> Runs:
    return Runs.end_to_end(np.full(n_trials, n_times), np.arange(n_trials), np.zeros(n_trials, int))


def _stays_on_device(X: Array) -> bool:
    """Tell whether an array is used where it is. One that will be refused goes to the host."""
    is_complex = namespace(X).isdtype(X.dtype, "complex floating")
    usable = X.ndim in (2, 3) and 0 not in X.shape and not is_complex
    return usable and get_config()["array_api_dispatch"]


def _check_dimensions(shape: tuple[int, ...]) -> None:
    if len(shape) > 3:
        raise ValueError(
            f"X has {len(shape)} dimensions. Pass (n_times, n_channels), or trials as "
            "(n_trials, n_times, n_channels)."
        )
    if len(shape) < 2 or 0 in shape:
        check_array(np.zeros(shape[-2:] if shape[0] else (0, 1)))  # refuses in scikit-learn's words
