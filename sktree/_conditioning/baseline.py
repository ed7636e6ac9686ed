"""The part of each column that is no signal: its units, its curvature and its cycles."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .._utils.arrays import Floats, Ints
from .cycles.cycle import Cycle


@dataclass(frozen=True)
class Baseline:
    """What is known of the columns before their faults are looked for.

    `x` has shape (n_columns, n_times) throughout, and is changed in place.

    Attributes
    ----------
    scale : ndarray of shape (n_columns,)
        A power of two, which is 1 unless squares would overflow or vanish.
    logarithms : ndarray of shape (n_columns,)
        Each column's `Logarithm`, or None.
    cycles : tuple of Cycle
    """

    scale: Floats
    logarithms: np.ndarray
    cycles: tuple[Cycle, ...] = ()

    def select(self, columns: Ints) -> Baseline:
        """Return the baseline of some columns."""
        cycles = tuple(replace(cycle, profile=cycle.profile[columns]) for cycle in self.cycles)
        return Baseline(self.scale[columns], self.logarithms[columns], cycles)

    def rescale(self, x: Floats) -> None:
        """Bring the values to a safe size."""
        if (self.scale != 1).any():
            x *= self.scale[:, None]

    def remove(self, x: Floats, rows: Ints, times: Ints) -> None:
        """Straighten rescaled values and subtract their cycles. `rows` and `times` are `Runs`'."""
        for column in np.flatnonzero(self.logarithms):
            x[column] = self.logarithms[column](x[column])
        for cycle in self.cycles:
            x -= cycle.at(rows, times)
