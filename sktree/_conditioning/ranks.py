"""Order statistics of rows that each use a different number of their values."""

from __future__ import annotations

import numpy as np

from .._utils.arrays import Bools, Floats, Ints


class SortedRows:
    """The `used` values of each row of `x`, shape (n_rows, n_times), in order. NaN is not used.

    Attributes
    ----------
    count : ndarray of shape (n_rows,)
    """

    def __init__(self, x: Floats, used: Bools) -> None:
        self._values = np.sort(np.where(used, x, np.nan), axis=1)
        self.count = np.count_nonzero(~np.isnan(self._values), axis=1)

    def at(self, rank: Ints) -> Floats:
        """Return one value of each row, or 0 for a row that has none."""
        rows = np.arange(len(rank))
        return np.nan_to_num(self._values[rows, np.maximum(rank, 0)])

    def median(self) -> Floats:
        """Return each row's middle value."""
        return self.at(self.count // 2)
