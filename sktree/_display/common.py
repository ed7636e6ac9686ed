"""What the displays share."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._estimators.base import final_step
from .._utils.arrays import Floats
from .._utils.extras import optional

PLAIN = {"parse_math": False, "usetex": False}  # a label is text, whatever it contains
RATE = "nats per sample"

# A colour scale ends at twice the 90th percentile of the rates, if they go that far. One pair of
# near copies must not wash out all the other edges.
_TYPICAL_QUANTILE = 0.9
_HEADROOM = 2


def fitted(estimator: Any) -> Any:
    """Return the fitted tree within an estimator."""
    tree = final_step(estimator)
    check_is_fitted(tree)
    return tree


def new_axes(width: float, height: float, n_rows: int = 1) -> Any:
    """Make a figure of this size in inches, and return its axes."""
    pyplot = optional("matplotlib.pyplot", "plot")
    _, axes = pyplot.subplots(n_rows, sharex=True, figsize=(width, height), layout="constrained")
    return axes


def color_limit(rates: Floats) -> float:
    """Return the rate at which a colour scale ends, from one or more rates of shape (n_rates,)."""
    return min(rates.max(), _HEADROOM * np.quantile(rates, _TYPICAL_QUANTILE))


def plain_legend(ax: Any, handles: list[Any], names: list[str], **where: Any) -> None:
    """Add a legend whose entries are shown as they are, even if they begin with an underscore."""
    if not handles:
        return
    # Matplotlib hides labels that begin with an underscore, so the names are filled in afterwards.
    placeholders = ["-"] * len(names)
    legend = ax.legend(handles, placeholders, frameon=False, **where)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)
