"""Bookkeeping for the rows of a recording: which of them follow one another in time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ._arrays import Bools, Ints, ranges, slices, spread, stretches


@dataclass(frozen=True)
class Runs:
    """Ranges of rows that are each unbroken in time. No segment or filter spans two.

    Every field has one entry a run. `before` and `after` count the neighbouring rows that are
    not part of the run but continue it, which a filter may read.
    """

    start: Ints
    length: Ints
    trial: Ints
    before: Ints
    after: Ints

    @classmethod
    def end_to_end(cls, length: Ints, trial: Ints) -> Runs:
        """Lay runs of these lengths one after another from row 0."""
        none = np.zeros_like(length)
        return cls(np.cumsum(length) - length, length, trial, none, none)

    @property
    def n_rows(self) -> int:
        """The number of rows in all runs."""
        return int(self.length.sum())

    def rows(self) -> Ints:
        """Return the position of every row."""
        return ranges(self.start, self.length)

    def part(self, run: Ints | Bools, offset: Ints, length: Ints) -> Runs:
        """Return `length` rows from `offset` on, in each of the given runs."""
        after = self.after[run] + self.length[run] - offset - length
        return Runs(
            self.start[run] + offset, length, self.trial[run], self.before[run] + offset, after
        )

    def with_past(self, n_rows: int) -> tuple[Runs, Ints]:
        """Return the runs begun up to `n_rows` earlier, and by how many rows each was."""
        early = np.minimum(self.before, n_rows)
        return self.part(np.arange(len(early)), -early, self.length + early), early

    def count(self, size: int, step: int) -> Ints:
        """Count in each run the segments of `size` rows that start `step` apart."""
        return np.maximum((self.length - size) // step + 1, 0)

    def cover(self, segments: slice, size: int = 1, step: int = 1) -> Runs:
        """Return the rows under a slice of the segments, which by default are single rows."""
        counts = self.count(size, step)
        earlier = np.cumsum(counts) - counts
        first = np.maximum(segments.start - earlier, 0)
        number = np.minimum(segments.stop - earlier, counts) - first
        used = number > 0
        return self.part(used, first[used] * step, (number[used] - 1) * step + size)

    def split(self, most: int, size: int = 1, step: int = 1) -> list[Runs]:
        """Share the segments out among blocks of at most `most`."""
        total = int(self.count(size, step).sum())
        return [self.cover(segments, size, step) for segments in slices(total, most)]

    def excerpt(self, n_rows: int, n_stretches: int) -> Runs:
        """Return about `n_rows` rows, in stretches spread over the whole recording."""
        if self.n_rows <= n_rows:
            return self
        pieces = -(-self.length // (n_rows // n_stretches))
        run = np.repeat(np.arange(len(pieces)), pieces)
        length = self.length[run] // pieces[run]
        offset = ranges(np.zeros_like(pieces), pieces) * length
        marks = spread(self.n_rows, max(n_stretches, n_rows * len(run) // self.n_rows))
        chosen = np.unique(np.searchsorted(np.cumsum(length)[:-1], marks, side="right"))
        return self.part(run[chosen], offset[chosen], length[chosen])

    def without(self, dropped: Bools) -> Runs:
        """Break the runs where rows are dropped. `dropped` has one entry for each of `rows`."""
        firsts = np.cumsum(self.length) - self.length
        ends = np.union1d(np.r_[firsts, len(dropped)], np.concatenate(stretches(dropped)))
        kept = ~dropped[ends[:-1]]
        begin, length = ends[:-1][kept], np.diff(ends)[kept]
        run = np.searchsorted(firsts, begin, side="right") - 1
        none = np.zeros_like(run)
        return Runs(self.start[run] + begin - firsts[run], length, self.trial[run], none, none)
