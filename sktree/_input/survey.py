"""One pass over a recording: each column's range and mean, and the rows that hold no signal."""

from __future__ import annotations

from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from .._arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    batch,
    beside,
    namespace,
    ranges,
    stretches,
    take,
    to_host,
)
from .._checks import warn
from .._conditioning.gaps import SHORT_GAP
from .._recording import BLOCK, Recording
from .._runs import Runs
from .._workers import Workers
from .read import Source

_STALL = 32  # equal rows that make a stall, in a recording that otherwise keeps moving


class _Piece(NamedTuple):
    """The survey of a few rows of one trial, from row `start` of the values."""

    start: int
    trial: int
    low: Floats
    high: Floats
    mean: Floats
    n_seen: Ints
    first: Ints
    blank: Bools
    repeated: Bools


class Survey:
    """What one pass tells about a recording.

    Attributes
    ----------
    recording : Recording
    low, high, mean : ndarray of shape (n_trials, n_columns)
        NaN where nothing was observed. `low` and `high` need not be the extremes, but they show
        the size of the values and any infinity, and differ if the column varies.
    varies, gappy : ndarray of shape (n_columns,)
        Which columns are neither constant nor empty, and which miss a value.
    first : ndarray of shape (n_columns,)
        How many rows pass before each column is first observed.
    blank, repeated : ndarray of shape (n_rows,)
        The rows that are all missing, and those equal to the row before.
    """

    def __init__(self, recording: Recording, pieces: list[_Piece]) -> None:
        self.recording, self._pieces = recording, pieces
        _, trial, low, high, mean, count, first, blank, repeated = zip(*pieces, strict=True)
        trials, starts, which = np.unique(trial, return_index=True, return_inverse=True)
        counts = np.array(count)
        share = counts / np.maximum(np.add.reduceat(counts, starts), 1)[which]
        self.low, self.high, self.mean = np.full((3, trials[-1] + 1, counts.shape[1]), np.nan)
        self.low[trials] = np.fmin.reduceat(low, starts)
        self.high[trials] = np.fmax.reduceat(high, starts)
        with np.errstate(invalid="ignore", over="ignore"):
            self.mean[trials] = np.add.reduceat(mean * share, starts)
        self.mean = np.clip(self.mean, self.low, self.high)  # exact for a constant
        self.blank, self.repeated = np.concatenate(blank), np.concatenate(repeated)
        self.varies = (self.high > self.low).any(axis=0)
        self.gappy = counts.sum(axis=0) < len(self.blank)
        earlier = np.cumsum([0, *map(len, blank[:-1])])[:, None]
        self.first = np.where(counts > 0, earlier + first, len(self.blank)).min(axis=0)

    def during(self, runs: Runs, workers: Workers) -> Survey:
        """Return the survey of some of the rows. Only pieces that were cut are read again."""
        if runs.n_rows == len(self.blank):
            return self
        start = np.array([piece.start for piece in self._pieces])
        length = np.array([len(piece.blank) for piece in self._pieces])
        run = np.searchsorted(runs.start, start, side="right") - 1
        whole = (run >= 0) & (start + length <= (runs.start + runs.length)[run])
        pieces = list(compress(self._pieces, whole))
        place = start + (np.cumsum(runs.length) - runs.length - runs.start)[run]
        known = np.zeros(runs.n_rows, dtype=bool)
        for row, size in zip(place[whole], length[whole], strict=True):
            known[row : row + size] = True
        pieces += _read(self.recording.during(runs.without(known)), workers)
        return Survey(self.recording.during(runs), sorted(pieces, key=lambda piece: piece.start))


def inspect(source: Source, workers: Workers, drop_stalls: bool) -> Survey:
    """Survey the input, refuse infinities, and break the runs where all channels pause."""
    found = Survey(source.recording, _read(source.recording, workers))
    infinite = np.flatnonzero((np.isinf(found.low) | np.isinf(found.high)).any(axis=0))
    if len(infinite):
        raise ValueError(
            f"X holds infinity in column {source.name(infinite)}. "
            "Replace it with NaN to have it treated as missing."
        )
    if found.blank.all():
        raise ValueError("X holds no values: every cell is missing.")

    dropped = found.blank
    if drop_stalls and found.varies.any() and (stalled := _stalls(found)).any():
        warn(
            f"Every channel is constant over {stalled.sum()} of {len(stalled)} rows (padding or "
            "a stalled logger). Those rows are treated as missing."
        )
        dropped = dropped | stalled
    if not dropped.any():
        return found
    start, stop = stretches(dropped)
    runs = source.recording.runs
    ends = np.cumsum(np.r_[0, runs.length])
    long = (stop - start > SHORT_GAP) | np.isin(start, ends) | np.isin(stop, ends)
    if not long.any():
        return found
    dropped = np.zeros_like(dropped)
    dropped[ranges(start[long], (stop - start)[long])] = True
    return found.during(runs.without(dropped), workers)


def _stalls(found: Survey) -> Bools:
    """Mark the stretches of equal rows that are too long to be the signal's own."""
    start, stop = stretches(found.repeated & ~found.blank)
    start = start - 1
    length = stop - start
    longest = _STALL
    if len(start) >= 4 and np.median(start[1:] - stop[:-1]) < 2 * _STALL:
        # Held values and rare events pause all the time.
        ends = np.cumsum(found.recording.runs.length)
        inner = length[~np.isin(stop, ends)]
        longest = max(longest, 20 * int(np.median(inner))) if len(inner) >= 3 else longest
    stalled = np.zeros_like(found.blank)
    stalled[ranges(start[length >= longest], length[length >= longest])] = True
    return np.zeros_like(stalled) if (stalled | found.blank).all() else stalled


def _read(recording: Recording, workers: Workers) -> list[_Piece]:
    jobs = []
    for chunk in recording.chunks(least=4 * BLOCK // len(recording.columns)):
        # A chunk starts one row early, to tell whether its first row is a repeat.
        longer, early = chunk.runs.with_past(1)
        jobs.append(partial(_survey_chunk, chunk.during(longer), chunk.runs.start, early))
    return [piece for pieces in workers.run(jobs, "Survey") for piece in pieces]


def _survey_chunk(chunk: Recording, starts: Ints, early: Ints) -> list[_Piece]:
    values, runs = chunk.samples(), chunk.runs
    pieces, end = [], 0
    size = max(batch(values, 4 * BLOCK) // values.shape[1], 64)
    for start, skip, trial, length in np.c_[starts, early, runs.trial, runs.length].tolist():
        begin, end = end, end + length
        for row in range(begin + skip, end, size):
            extra = int(row > begin)
            block = values[row - extra : min(row + size, end), :]
            pieces.append(_Piece(start + row - begin - skip, trial, *_survey_block(block, extra)))
    return pieces


def _survey_block(
    extended: Array, extra: int
) -> tuple[Floats, Floats, Floats, Ints, Ints, Bools, Bools]:
    """Survey all but the first `extra` rows."""
    xp = namespace(extended)
    extended = xp.astype(extended, xp.float64, copy=False)
    block = extended[extra:, :]
    n_rows, n_columns = block.shape
    share = np.full(n_rows, 1 / n_rows)
    with np.errstate(invalid="ignore", over="ignore"):
        mean = to_host(beside(block, share) @ block)
    count, first = np.full(n_columns, n_rows), np.zeros(n_columns, dtype=np.intp)
    blank = np.zeros(n_rows, dtype=bool)
    if np.isnan(mean).any():
        block = to_host(block)
        seen = ~np.isnan(block)
        count = seen.sum(axis=0, dtype=np.int32)
        first, blank[:] = seen.argmax(axis=0), ~seen.any(axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            mean = share @ np.where(seen, block, 0) * (n_rows / np.maximum(count, 1))

    # A few rows show that a column varies and how large it is. Only the rest are read in full.
    few = to_host(block[:: max(1, n_rows // 16), :])
    low, high = np.fmin.reduce(few), np.fmax.reduce(few)
    settled = (high > low) & np.isfinite(mean)
    low[settled], high[settled] = np.minimum(low, mean)[settled], np.maximum(high, mean)[settled]
    if not settled.all():
        rest = to_host(take(block, np.flatnonzero(~settled), axis=1))
        low[~settled], high[~settled] = np.fmin.reduce(rest), np.fmax.reduce(rest)

    # Likewise one lively column rules out most rows as repeats.
    repeated = np.zeros(n_rows + extra, dtype=bool)
    probe = np.array(to_host(extended[:, int(np.argmax(count * settled))]))
    rows = np.flatnonzero(~((probe[1:] > probe[:-1]) | (probe[1:] < probe[:-1])))
    if len(rows):
        this, last = (to_host(take(extended, some, axis=0)) for some in (rows + 1, rows))
        repeated[rows + 1] = ((this == last) | (np.isnan(this) & np.isnan(last))).all(axis=1)
    return low, high, mean, count, first, blank, repeated[extra:]
