"""What the columns of a recording stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._utils.arrays import Bools, Ints
from .._utils.validation import is_integer, require, warn

_MOST_NAMES = 10  # in a message


@dataclass(frozen=True)
class Nodes:
    """The columns' labels, and which of them are channels and which confounders.

    Attributes
    ----------
    labels : Index of shape (n_columns,)
    named : bool
        Whether the labels are the user's own, and not just positions.
    is_confounder, varies : ndarray of bool, of shape (n_columns,)
        A column that doesn't vary is left out of the fit.
    """

    labels: pd.Index
    named: bool
    is_confounder: Bools
    varies: Bools

    @property
    def channels(self) -> Ints:
        """The positions of the columns that the tree spans."""
        return np.flatnonzero(self.varies & ~self.is_confounder)

    @property
    def confounders(self) -> Ints:
        """The positions of the columns whose effect is removed from the channels."""
        return np.flatnonzero(self.varies & self.is_confounder)

    @property
    def columns(self) -> Ints:
        """The channels, then the confounders."""
        return np.concatenate([self.channels, self.confounders])

    @property
    def in_graph(self) -> pd.Index:
        """The labels of all columns but the confounders, whether or not they vary."""
        return self.labels.delete(np.flatnonzero(self.is_confounder))

    def name(self, channels: Ints) -> str:
        """List some channels for a message."""
        return list_labels(self.labels[self.channels[channels]])

    def check(self) -> None:
        """Refuse if no channel varies, and warn of the columns that are left out."""
        if len(self.channels) == 0:
            raise ValueError(
                "Every channel of X is constant or empty, so there is nothing to connect."
            )
        if not self.varies.all():
            warn(f"Left out as constant or empty: {list_labels(self.labels[~self.varies])}.")


def list_labels(labels: pd.Index) -> str:
    """List labels for a message."""
    listed = ", ".join(repr(label) for label in labels[:_MOST_NAMES].tolist())
    if len(labels) > _MOST_NAMES:
        return f"{listed} and {len(labels) - _MOST_NAMES} more"
    return listed


def mark_confounders(confounders: Any, labels: pd.Index) -> Bools:
    """Mark the columns that the user named: strings are labels, and integers positions."""
    n_columns = len(labels)
    marked = np.zeros(n_columns, dtype=bool)
    if confounders is None:
        return marked
    for name in confounders if pd.api.types.is_list_like(confounders) else [confounders]:
        if is_integer(name):
            known = -n_columns <= name < n_columns
            require("confounders", name, known, f"positions among the {n_columns} columns of X")
            marked[name] = True
        else:
            known = isinstance(name, str | tuple) and name in labels
            require("confounders", name, known, "labels of columns of X, or integer positions")
            marked[labels.get_loc(name)] = True
    n_confounders = int(marked.sum())
    spare = n_confounders == 0 or n_columns - n_confounders >= 2
    require("confounders", confounders, spare, "few enough to leave two channels")
    return marked
