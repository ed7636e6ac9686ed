"""What a scan found in all columns, and how it is applied."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..._utils.arrays import Floats, Ints
from .loudness import Curve

_OTHER_LOUDNESS = np.log(1.5)  # beyond chance, even for a few hundred rows


@dataclass(frozen=True)
class Findings:
    """The faults and the changing loudness of one recording. Loudness is a logarithm.

    Attributes
    ----------
    faults : ndarray of shape (n_columns,)
        Each column's `Faults`, or None.
    usual : ndarray of shape (n_columns,)
        The usual loudness, or NaN if it is not known.
    gains : ndarray of shape (n_columns,)
        The `Curve` of each column's own loudness, or None.
    shared : Curve or None
        The loudness that all columns share.
    """

    faults: np.ndarray
    usual: Floats
    gains: np.ndarray
    shared: Curve | None = None

    @classmethod
    def of_nothing(cls, n_columns: int) -> Findings:
        """Return the findings of a clean recording."""
        return cls(np.full(n_columns, None), np.full(n_columns, np.nan), np.full(n_columns, None))

    @classmethod
    def join(cls, parts: list[Findings]) -> Findings:
        """Put the findings of some columns beside those of others, over the same rows."""
        curves, shared = [part.shared for part in parts if part.shared], None
        if curves:
            shared = Curve(curves[0].rows, np.sum([one.values for one in curves], 0) / len(parts))
        return cls(
            np.concatenate([part.faults for part in parts]),
            np.concatenate([part.usual for part in parts]),
            np.concatenate([part.gains for part in parts]),
            shared,
        )

    @property
    def uneven(self) -> bool:
        """Whether any loudness is divided out."""
        return self.shared is not None or bool(self.gains.any())

    def __getitem__(self, columns: Ints) -> Findings:
        return Findings(self.faults[columns], self.usual[columns], self.gains[columns], self.shared)

    def within(self, first: int, last: int) -> Findings:
        """Return only what bears on a range of rows."""
        faults, gains = each_within(self.faults, first, last), each_within(self.gains, first, last)
        return Findings(faults, self.usual, gains, self.shared and self.shared.within(first, last))

    def as_loud_as(self, usual: Floats) -> Findings:
        """Return the findings with gains that also undo any change from another usual loudness."""
        change, gains = self.usual - usual, self.gains.copy()
        for column in np.flatnonzero(abs(change) > _OTHER_LOUDNESS):
            gain = gains[column] or Curve(np.zeros(1), np.zeros(1))
            gains[column] = Curve(gain.rows, gain.values + change[column])
        return replace(self, usual=usual, gains=gains)

    def mend(self, x: Floats, rows: Ints) -> None:
        """Centre the faulty columns of `x`, shape (n_columns, n_rows), and set faults aside."""
        for column in np.flatnonzero(self.faults):
            self.faults[column].mend(x[column], rows)

    def evening(self, rows: Ints) -> Floats:
        """Return the factors that even the loudness out, which broadcast to (n_columns, n_rows)."""
        shared = np.zeros(len(rows)) if self.shared is None else self.shared.at(rows)
        factors = np.exp(-shared)[None, :]
        if self.gains.any():
            factors = factors.repeat(len(self.gains), axis=0)
            for column in np.flatnonzero(self.gains):
                factors[column] *= np.exp(-self.gains[column].at(rows))
        return factors


def each_within(of_columns: np.ndarray, first: int, last: int) -> np.ndarray:
    """Cut down every entry that is not None to a range of rows."""
    parts = of_columns.copy()
    for column in np.flatnonzero(parts):
        parts[column] = parts[column].within(first, last)
    return parts
