"""Turn whatever the user passed into a `Source`. Each kind of container has its own reader."""

from __future__ import annotations

from typing import Any

from ..source import Source
from .arrays import read_array
from .tables import is_table, read_table
from .trials import is_trial_list, join_trials


def read(X: Any) -> Source:
    """Read an array, a table, a 3-D array of trials or a list of trials."""
    if is_trial_list(X):
        return join_trials([read(trial) for trial in X])
    if is_table(X):
        return read_table(X)
    return read_array(X)
