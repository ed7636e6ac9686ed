"""The faults that were found in one column."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from ..._utils.arrays import Bools, Floats, Ints


class Reason(IntEnum):
    """Why a sample is set aside. 0 stands for one that is kept."""

    CODE = 1
    FROZEN = 2
    SPIKE = 3
    BURST = 4
    STEP = 5


@dataclass(frozen=True)
class Pieces:
    """A function of the input's rows that is constant from each `start` to the next.

    `start` and `value` have shape (n_pieces,), and the first piece reaches back to row 0.
    """

    start: Ints
    value: Floats

    @classmethod
    def of(cls, rows: Ints, values: Floats) -> Pieces:
        """Return the function that has these values at these sorted rows."""
        changes = np.append(True, values[1:] != values[:-1])
        return cls(rows[changes], values[changes])

    def at(self, rows: Ints) -> Floats:
        """Evaluate the function."""
        return self.value[np.searchsorted(self.start[1:], rows, side="right")]

    def within(self, first: int, last: int) -> Pieces:
        """Return only the pieces that reach into a range of rows."""
        low, high = np.searchsorted(self.start[1:], [first, last], side="right")
        return Pieces(self.start[low : high + 1], self.value[low : high + 1])

    def overlaid(self, other: Pieces) -> Pieces:
        """Return this function, with the other's value wherever its own is 0."""
        rows = np.union1d(self.start, other.start)
        mine = self.at(rows)
        return Pieces.of(rows, np.where(mine == 0, other.at(rows), mine))


@dataclass(frozen=True)
class Faults:
    """What is set aside in one column, and the levels of the rest.

    Attributes
    ----------
    reasons : Pieces
        Each row's `Reason`, or 0.
    levels : Pieces
        The mean of what is kept. It stands in for the trials' means, which the faults spoil, and
        it follows steps.
    """

    reasons: Pieces
    levels: Pieces

    def within(self, first: int, last: int) -> Faults:
        """Return only what bears on a range of rows."""
        return Faults(self.reasons.within(first, last), self.levels.within(first, last))

    def has_stretches(self) -> bool:
        """Tell whether anything was found that only blocks show."""
        return bool((self.reasons.value >= Reason.BURST).any())

    def mend(self, x: Floats, rows: Ints) -> None:
        """Centre the samples at some rows, and make the bad ones missing, in place."""
        x -= self.levels.at(rows) if len(self.levels.start) > 1 else self.levels.value
        if self.reasons.value.any():
            is_bad: Bools = self.reasons.at(rows) != 0
            x[is_bad] = np.nan
