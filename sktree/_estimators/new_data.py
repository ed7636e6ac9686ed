"""Check that new data have the columns and the sampling rate of those before."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import validate_data

from .._data.source import Source

_SAME_RATE = 0.1  # by how much new data's sampling rate may differ, as months do
ROWS_FOR_A_RATE = 32  # with fewer, gaps can pass for a slower rate


def check_like_before(
    estimator: Any, source: Source, labels: pd.Index | None, fs: float | None
) -> None:
    """Refuse data unlike those that an estimator has seen, with any `labels` and at any `fs`."""
    columns = header(source)
    # scikit-learn compares the labels only where all are strings.
    compared = hasattr(estimator, "feature_names_in_") and hasattr(columns, "columns")
    if labels is not None and source.named and not compared:
        _check_labels(source.labels, labels)
    validate_data(estimator, columns, reset=False, skip_check_array=True)
    _check_rate(source, fs)


def header(source: Source) -> Any:
    """Return something with the input's columns and no data, for scikit-learn to look at."""
    empty = np.empty((0, source.recording.n_columns))
    if source.columns is not None and source.columns.inferred_type == "string":
        return pd.DataFrame(empty, columns=[str(label) for label in source.columns])
    return empty


def _check_labels(labels: pd.Index, seen: pd.Index) -> None:
    for now, then in zip(labels, seen, strict=False):
        if now != then:
            raise ValueError(
                f"The columns of X differ from those seen in fit: {now!r} stands where "
                f"{then!r} stood. Pass the same columns in the same order."
            )


def _check_rate(source: Source, fs: float | None) -> None:
    if fs is None or source.fs is None or source.recording.n_rows < ROWS_FOR_A_RATE:
        return
    if abs(source.fs / fs - 1) > _SAME_RATE:
        raise ValueError(
            f"X is sampled at {source.fs:g} Hz, but the data in fit were at {fs:g} Hz. "
            "Bring it to that rate with resample."
        )
