"""Checks of parameters. An error names the parameter, its value and what would work."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

from ._arrays import Ints
from ._spectra.plan import Bands

MAX_CHANNELS = 2**15  # whose matrix of rates takes 8 GiB


def warn(message: str) -> None:
    """Warn at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def require(name: str, value: Any, holds: bool, expected: str) -> None:
    """Refuse a parameter unless a condition on it holds."""
    if not holds:
        raise ValueError(f"{name} must be {expected}, not {value!r}.")


def is_word(value: Any, *words: str) -> bool:
    """Tell whether the value is one of these strings."""
    return isinstance(value, str) and value in words


def is_integer(value: Any, least: float = -np.inf) -> bool:
    """Tell whether the value is an integer, and at least `least`."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_between(value: Any, low: float, high: float = np.inf) -> bool:
    """Tell whether the value is a number strictly between two others."""
    return isinstance(value, Real) and not isinstance(value, bool) and low < float(value) < high


def is_window(value: Any) -> bool:
    """Tell whether SciPy makes a usable window of the value."""
    try:
        taper = signal.get_window(value, 16)
    except (ValueError, TypeError, IndexError):
        return False
    return bool(np.isfinite(taper).all() and taper.any())


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "segment_length": (
        lambda v: is_word(v, "auto") or is_integer(v, 1),
        '"auto" or an integer of at least 1',
    ),
    "n_segments": (lambda v: v is None or is_integer(v, 2), "None or an integer of at least 2"),
    "window": (
        lambda v: is_word(v, "auto") or is_window(v),
        '"auto" or a window of scipy.signal.get_window, such as "hann" or ("kaiser", 6)',
    ),
    "overlap": (
        lambda v: is_word(v, "auto") or (is_between(v, -1, 1) and v >= 0),
        '"auto" or a fraction of a segment, from 0 to below 1',
    ),
    "robust": (_is_flag, "True or False"),
    "fs": (lambda v: v is None or is_between(v, 0), "None or a positive sampling rate"),
    "coupling": (lambda v: is_word(v, "total", "lagged"), '"total" or "lagged"'),
    "alpha": (lambda v: v is None or is_between(v, 0, 1), "None or a level between 0 and 1"),
    "store_rates": (_is_flag, "True or False"),
    "max_lag": (
        lambda v: is_word(v, "auto") or is_integer(v, 0),
        '"auto" or an integer of at least 0',
    ),
    "n_jobs": (
        lambda v: v is None or (is_integer(v) and v != 0),
        "None or an integer other than 0",
    ),
    "verbose": (lambda v: _is_flag(v) or is_integer(v, 0), "0 or 1"),
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Check those of an estimator's parameters that don't depend on the data."""
    for name in parameters:
        if name in _RULES:
            holds, expected = _RULES[name]
            require(name, parameters[name], holds(parameters[name]), expected)


def check_generator(random_state: Any) -> np.random.Generator:
    """Return a generator from any of the seeds that scikit-learn and NumPy take."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    known = random_state is None or isinstance(random_state, np.random.Generator)
    expected = "None, an integer of at least 0, a Generator or a RandomState"
    require("random_state", random_state, known or is_integer(random_state, 0), expected)
    return np.random.default_rng(random_state)


def check_band(band: Any, fs: float | None) -> Bands | None:
    """Return the ranges of `band` in cycles per sample."""
    if band is None:
        return None
    try:
        ends = np.atleast_2d(np.asarray(band, dtype=float))
    except (TypeError, ValueError):
        ends = np.empty(0)
    pairs = ends.ndim == 2 and ends.shape[1] == 2 and len(ends) > 0
    require("band", band, pairs, "a pair (low, high) or a list of such pairs")
    require(
        "band", band, all(0 <= low < high for low, high in ends), "a range with 0 <= low < high"
    )
    nyquist = (fs or 1) / 2
    unit = "" if fs else " cycles per sample (set fs to give it in hertz)"
    below = ends.max() <= nyquist * (1 + (1e-3 if fs else 0))  # a rate from timestamps is inexact
    require("band", band, below, f"within the Nyquist frequency of {nyquist:g}{unit}")
    return tuple((low, min(high, 0.5)) for low, high in (ends / (fs or 1)).tolist())


def check_confounders(confounders: Any, labels: pd.Index) -> Ints:
    """Return the positions of the confounders: strings are labels, and integers positions."""
    named: Any = [] if confounders is None else confounders
    positions = []
    for item in named if pd.api.types.is_list_like(named) else [named]:
        if is_integer(item):
            known = -len(labels) <= item < len(labels)
            require("confounders", item, known, f"positions among the {len(labels)} columns of X")
            positions.append(item % len(labels))
        else:
            known = isinstance(item, str | tuple) and item in labels
            require("confounders", item, known, "labels of columns of X, or integer positions")
            positions.append(labels.get_loc(item))
    result = np.unique(positions).astype(np.intp)
    spare = len(result) == 0 or len(labels) - len(result) >= 2
    require("confounders", confounders, spare, "few enough to leave two channels")
    return result


def check_shape(shape: tuple[int, int], remedy: str | None) -> None:
    """Refuse too little data and, if there is a `remedy` to suggest, too many channels."""
    n_rows, n_columns = shape
    if n_rows < 2:
        raise ValueError(f"X has n_samples = {n_rows}. Rows are time, and at least 2 are needed.")
    if n_columns < 2:
        raise ValueError(
            f"X has n_features = {n_columns}. Columns are channels, and at least 2 are needed."
        )
    if remedy is not None and n_columns > MAX_CHANNELS:
        raise ValueError(
            f"X has {n_rows} rows and {n_columns} channels, whose rates would take "
            f"{n_columns**2 / 2**27:,.0f} GiB. The limit is {MAX_CHANNELS} channels. If the rows "
            f"are the channels, transpose X. Otherwise, {remedy}."
        )
