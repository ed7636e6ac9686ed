"""Order statistics that pass over NaN, and are quicker about it than NumPy's."""

from __future__ import annotations

import numpy as np

from .._utils.arrays import Bools, Floats, Ints

MAD_TO_DEVIATION = 1.4826  # a Gaussian's standard deviation over its median absolute value


class SortedRows:
    """The `used` values of each row of `x`, shape (n_rows, n_times), in order. NaN is not used.

    Attributes
    ----------
    count : ndarray of shape (n_rows,)
    """

    def __init__(self, x: Floats, used: Bools | None = None) -> None:
        self._values = np.sort(x if used is None else np.where(used, x, np.nan), axis=1)
        self.count = np.count_nonzero(self._values == self._values, axis=1)

    def at(self, rank: Ints) -> Floats:
        """Return one value of each row, or 0 for a row that has none."""
        values = self._values[np.arange(len(rank)), np.maximum(rank, 0)]
        return np.where(self.count > 0, values, 0)

    def quantile(self, share: float) -> Floats:
        """Return the value that this share of each row lies below."""
        return self.at((share * self.count).astype(np.intp))

    def median(self) -> Floats:
        """Return each row's middle value."""
        return self.at(self.count // 2)


def median(x: Floats) -> float:
    """Return the middle value of a 1-D array, or 0 if it has none."""
    known = x[x == x]
    if len(known) == 0:
        return 0.0
    known.partition(len(known) // 2)
    return float(known[len(known) // 2])
