"""What the displays share."""

from __future__ import annotations

from typing import Any

from sklearn.utils.validation import check_is_fitted

from .._arrays import optional
from .._scoring import final_step

PLAIN = {"parse_math": False, "usetex": False}  # a label is text, whatever it contains
RATE = "nats per sample"


def fitted(estimator: Any) -> Any:
    """Return the fitted tree within an estimator."""
    tree = final_step(estimator)
    check_is_fitted(tree)
    return tree


def new_axes(width: float, height: float, n_rows: int = 1) -> Any:
    """Make a figure of this size in inches, and return its axes."""
    pyplot = optional("matplotlib.pyplot", "plot")
    return pyplot.subplots(n_rows, sharex=True, figsize=(width, height), layout="constrained")[1]


def plain_legend(ax: Any, handles: list[Any], names: list[str], **where: Any) -> None:
    """Add a legend whose entries are shown as they are, even if they begin with an underscore."""
    if handles:
        legend = ax.legend(handles, ["-"] * len(names), frameon=False, **where)
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **PLAIN)
