"""Read one column of any type as real numbers, or say why it can't be."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.arrays import Floats

# As pandas' infer_dtype names them.
_NUMBERS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


def read_column(label: Any, column: pd.Series) -> Floats:
    """Return a column as float64, with NaN for its missing values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind not in _NUMBERS and column.dtype.kind not in "biuf":
        _refuse_known_kinds(label, column, kind)
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except TypeError as error:
        raise TypeError(f"Column {label!r} does not hold real numbers: {error}") from error


def _refuse_known_kinds(label: Any, column: pd.Series, kind: str) -> None:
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
        example = (words if len(words) else text).iloc[0]
        raise ValueError(
            f"Column {label!r} holds text, such as {example!r}. "
            "Drop it, convert it with pd.to_numeric or, if it holds dates, parse it with "
            "pd.to_datetime and pass it to set_index."
        )
