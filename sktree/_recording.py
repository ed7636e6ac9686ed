"""The one form in which every step after input sees the user's data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ._arrays import Array, Floats, Ints, batch, is_dask, ranges, take
from ._runs import Runs

if TYPE_CHECKING:
    from ._conditioning.apply import Conditioning

BLOCK = 2**18  # values that are worked on at a time, to stay in cache
CHUNK = 2**22  # the most values that one job reads


@dataclass(frozen=True)
class Recording:
    """A view of some rows and columns of an array. Nothing is read until `samples` is called.

    Attributes
    ----------
    values : array of shape (n_rows, n_columns)
        In memory, in a file, on a device or on a cluster. NaN is a missing value.
    runs : Runs
        The rows in view.
    columns : ndarray of int
        The columns in view: the channels, then the confounders.
    n_confounders : int
    conditioning : Conditioning or None
        What `samples` does to the values, with one entry for each of `columns`.
    gappy : bool
        Whether any value may be missing.
    single : bool
        Whether the user's values are float32, which allows products in float32.
    observed : ndarray of shape (n_channels,), or None
        The share of each channel's samples that were not filled in, if any were.
    gains : ndarray of shape (n_channels, n_frequencies, n_confounders), or None
        What is left of the confounders in each channel, once a plan has fixed the frequencies.
    """

    values: Array
    runs: Runs
    columns: Ints
    n_confounders: int = 0
    conditioning: Conditioning | None = None
    gappy: bool = False
    single: bool = False
    observed: Floats | None = None
    gains: Floats | None = None

    @property
    def n_channels(self) -> int:
        """The number of columns that are not confounders."""
        return len(self.columns) - self.n_confounders

    @property
    def in_memory(self) -> bool:
        """Whether the values are neither in a file nor on a cluster."""
        return not (is_dask(self.values) or isinstance(self.values, np.memmap))

    def during(self, runs: Runs) -> Recording:
        """Return a view of other rows."""
        return replace(self, runs=runs)

    def select(self, channels: Ints | slice) -> Recording:
        """Return a view of some of the channels, and all confounders."""
        every = np.arange(len(self.columns))
        kept = np.concatenate([every[: self.n_channels][channels], every[self.n_channels :]])
        conditioning = self.conditioning and self.conditioning.select(kept)
        observed, gains = (x if x is None else x[channels] for x in (self.observed, self.gains))
        return replace(
            self,
            columns=self.columns[kept],
            conditioning=conditioning,
            observed=observed,
            gains=gains,
        )

    def chunks(self, least: int = 1, size: int = 1, step: int = 1) -> list[Recording]:
        """Share the rows out among jobs, `least` segments or more to each where memory allows.

        The cut depends on the data's shape alone, so results don't depend on the workers.
        """
        width = step * len(self.columns)
        share = max(-(-int(self.runs.count(size, step).sum()) // 8), BLOCK // width, least)
        most = max(min(share, batch(self.values, CHUNK) // width), 1)
        return [self.during(runs) for runs in self.runs.split(most, size, step)]

    def extract(self) -> Recording:
        """Return the same view over an array that holds only what `samples` needs."""
        runs = self.runs
        reach = self.conditioning.reach(self.gappy) if self.conditioning else 0
        before, after = np.minimum(runs.before, reach), np.minimum(runs.after, reach)
        first, length = runs.start - before, before + runs.length + after
        values = self.values[int(first.min()) : int((first + length).max()), :]
        rows = ranges(first - first.min(), length) if len(first) > 1 else None
        if rows is not None and len(rows) * values.shape[1] < values.shape[0] * len(self.columns):
            values, rows = take(values, rows, axis=0), None  # first the cut that leaves less
        values = take(values, self.columns, axis=1)
        if rows is not None:
            values = take(values, rows, axis=0)
        runs = Runs(np.cumsum(length) - length + before, runs.length, runs.trial, before, after)
        return replace(self, values=values, runs=runs, columns=np.arange(len(self.columns)))

    def samples(self) -> Array:
        """Return the conditioned runs end to end, shape (runs.n_rows, len(columns))."""
        own = self.extract()
        if own.conditioning is None:
            return own.values
        return own.conditioning.apply(own.values, own.runs, own.gappy)

    def holding(self, samples: Array) -> Recording:
        """Return an equal recording that reads from `samples`, with nothing left to condition."""
        runs = Runs.end_to_end(self.runs.length, self.runs.trial)
        columns = np.arange(len(self.columns))
        return replace(self, values=samples, runs=runs, columns=columns, conditioning=None)
