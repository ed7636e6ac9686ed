"""Conditioners: learned once, then applied to any recording of the same columns."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from .._data.recording import Recording
from .._data.runs import Runs
from .._data.survey import Survey
from .._utils.arrays import (
    BLOCK,
    Array,
    Bools,
    Floats,
    Ints,
    beside,
    is_dask,
    namespace,
    to_host,
    transposed,
)
from .._utils.indexing import put, slices
from .._utils.workers import Workers
from .confounders import subtract
from .cycles.search import CycleSearch
from .empty_band import add_floor
from .faults.findings import Findings, each_within
from .faults.scan import find_faults
from .filters import MAX_ORDER
from .gaps import LONGEST_FILL, long_gaps
from .outliers import tame
from .repair import Repairs
from .track import Track

_SAFE_EXPONENT = 100  # of 2. Within it, not even fourth powers overflow or vanish
_HELD_VALUES = 2**24  # 128 MiB: a recording up to this size is conditioned once and kept
_HELD_FILE_VALUES = _HELD_VALUES // 8  # who passes a file wants little memory used
LEAST_PANEL = 32  # channels conditioned at a time; with fewer, Python's overhead shows


@dataclass(frozen=True)
class Conditioner:
    """The paper's conditioning, which only removes the mean. Short gaps are filled with it.

    The first axis of every field is the column.

    Attributes
    ----------
    scale : ndarray of shape (n_columns,)
        A power of two, which is 1 unless squares would overflow or vanish.
    center : ndarray of shape (n_columns, n_trials)
    """

    drops_stalls: ClassVar[bool] = False

    scale: Floats
    center: Floats

    @classmethod
    def of(cls, survey: Survey, columns: Ints) -> Conditioner:
        """Return the conditioner that centres some columns of a surveyed recording."""
        size = np.fmax.reduce(np.fmax(abs(survey.low), abs(survey.high)), axis=0)[columns]
        _, exponent = np.frexp(size)
        limits = np.finfo(float)
        to_unit_size = np.clip(-exponent, limits.minexp, limits.maxexp - 1)
        scale = np.ldexp(1.0, np.where(abs(exponent) > _SAFE_EXPONENT, to_unit_size, 0))
        return Conditioner(scale, _centers(survey, columns, scale))

    def apply(self, recording: Recording) -> Recording:
        """Return a view of the recording that is conditioned as it is read."""
        return replace(recording, transform=self)

    def adapted_to(self, survey: Survey, recording: Recording, workers: Workers) -> Self:
        """Return the conditioner for a view of new data. Only a trial's offset is its own."""
        if len(survey.mean) == 1 and self.center.shape[1] == 1:
            return self
        return self.centered_on(survey, recording)

    def centered_on(self, survey: Survey, recording: Recording) -> Self:
        """Return the conditioner that removes the offsets of a view of new data."""
        return replace(self, center=_centers(survey, recording.columns, self.scale))

    @property
    def longest_cycle(self) -> float:
        """The longest period that is subtracted, or 0."""
        return 0

    def for_new_data(self) -> Self:
        """Return the conditioner without all that only the training data need."""
        return self

    def lighter(self) -> list[Self]:
        """Return conditioners that leave out what a tree should not depend on, if there is any."""
        return [self]

    def polynomials(self) -> Floats:
        """Return the FIR filters from the user's units to the conditioned ones, one a row."""
        return self.scale[:, None]

    def select(self, columns: Ints) -> Self:
        """Return the conditioner of some columns."""
        return type(self)(*[getattr(self, field.name)[columns] for field in fields(self)])

    def with_columns_of(self, other: Self, columns: Ints) -> Self:
        """Return the conditioner with all that another has learned in the place of some columns."""
        arrays = {name: mine for name, mine in vars(self).items() if isinstance(mine, np.ndarray)}
        merged = {name: put(mine, columns, getattr(other, name)) for name, mine in arrays.items()}
        return replace(self, **merged)

    def within(self, runs: Runs) -> Self:
        """Return the conditioner of some runs and their context."""
        return self

    def reach(self, recording: Recording) -> int:
        """Return how many rows on each side of a block bear on it."""
        return 3 * MAX_ORDER if recording.gappy else 0

    def transform(self, recording: Recording) -> Array:
        """Return the conditioned samples of an extracted recording."""
        x = self.centered(recording)
        if not recording.gappy:
            return x
        x = to_host(x)
        missing = np.isnan(x)
        x = np.where(missing & ~long_gaps(missing.T).T, 0, x)
        if len(x) > recording.n_rows:
            x = x[recording.runs.rows()]
        return beside(recording.values, x)

    def centered(self, recording: Recording) -> Array:
        """Scale and centre an extracted recording, context included."""
        xp, runs = namespace(recording.values), recording.runs
        x = xp.astype(recording.values, xp.float64, copy=False)
        if (self.scale != 1).any():
            x = x * beside(x, self.scale)
        one_trial = np.ptp(runs.trial) == 0
        trial = runs.trial[0] if one_trial else np.repeat(runs.trial, runs.extent)
        return x - beside(x, self.center.T[trial])


@dataclass(frozen=True)
class Mender(Conditioner):
    """Centring with `repairs`. A column with faults has its own levels in place of a center."""

    drops_stalls: ClassVar[bool] = True

    repairs: Repairs

    @property
    def longest_cycle(self) -> float:
        """The longest period that is subtracted, or 0."""
        return max((cycle.period for cycle in self.repairs.baseline.cycles), default=0)

    def with_columns_of(self, other: Self, columns: Ints) -> Self:
        """Return the conditioner with all that another has learned in the place of some columns."""
        merged = super().with_columns_of(other, columns)
        mine, theirs = self.repairs, other.repairs
        logarithms = put(mine.baseline.logarithms, columns, theirs.baseline.logarithms)
        baseline = replace(mine.baseline, scale=merged.scale, logarithms=logarithms)
        usual = put(mine.findings.usual, columns, theirs.findings.usual)
        return replace(merged, repairs=Repairs(baseline, replace(mine.findings, usual=usual)))

    def within(self, runs: Runs) -> Self:
        """Return the conditioner of some runs and their context."""
        repairs = self.repairs.within(runs)
        return self if repairs is self.repairs else replace(self, repairs=repairs)

    def apply(self, recording: Recording) -> Recording:
        """Return a view of the recording that is conditioned as it is read."""
        gappy = recording.gappy or self.repairs.findings.faults.any()
        return replace(recording, transform=self, gappy=bool(gappy))

    def centered(self, recording: Recording) -> Array:
        """Repair and centre an extracted recording, context included."""
        x, runs = transposed(to_host(recording.values)), recording.runs
        self.repairs.baseline.rescale(x)
        if self.repairs.change_values:
            self.repairs.mend(x, runs.with_context())
        has_levels = self.repairs.findings.faults.astype(bool)
        center = np.where(has_levels[:, None], 0, self.center[:, runs.trial])
        x -= center[:, :1] if np.ptp(runs.trial) == 0 else center.repeat(runs.extent, axis=1)
        return x.T

    def evening(self, runs: Runs) -> Floats:
        """Return the factors that even out the loudness of runs and their context."""
        return self.repairs.findings.evening(runs.origins())


@dataclass(frozen=True)
class RobustConditioner(Mender):
    """What is done to each column after repairs and centring, in the order of the fields.

    Attributes
    ----------
    taps : ndarray of shape (n_columns, n_confounders, MAX_ORDER + 1)
        The confounders' effect, which is subtracted.
    seed, floor : ndarray of shape (n_columns,)
        Of the noise that fills an empty band, and its standard deviation.
    shredded : ndarray of bool, of shape (n_columns,)
        Whether longer gaps than usual are filled.
    fills : ndarray of shape (n_columns,)
        Each column's `Fills` from its neighbours, or None to fill short gaps from itself.
    filters : ndarray of shape (n_columns, order + 1)
        Whitening, to unit variance.
    level : ndarray of shape (n_columns,)
        The mean of the whitened values, which is subtracted.
    median, bound : ndarray of shape (n_columns,)
        The middle of the values once their loudness is even, and how far from it they are tamed.
    observed, lively : ndarray of shape (n_columns,)
        The share of the samples that it learned from which were not filled in, and the share
        that differ from the one before.
    """

    taps: Floats
    seed: Ints
    floor: Floats
    shredded: Bools
    fills: np.ndarray
    filters: Floats
    level: Floats
    median: Floats
    bound: Floats
    observed: Floats
    lively: Floats

    def apply(self, recording: Recording) -> Recording:
        """Return a view of the recording that is conditioned as it is read."""
        # A confounder's lags reach past the ends of a run, which leaves gaps there.
        gappy = recording.gappy or recording.n_confounders > 0
        return super().apply(replace(recording, gappy=gappy, whitened=True))

    def within(self, runs: Runs) -> Self:
        """Return the conditioner of some runs and their context."""
        if not self.fills.any():
            return super().within(runs)
        return replace(super().within(runs), fills=each_within(self.fills, *runs.origin_range()))

    def with_fills(self, fills: np.ndarray) -> Self:
        """Return the conditioner with other `fills`. They count as observed."""
        return replace(self, fills=fills, observed=np.where(fills, 1, self.observed))

    def for_new_data(self) -> Self:
        """Return the conditioner without all that only the training data need."""
        findings = replace(Findings.of_nothing(len(self.scale)), usual=self.repairs.findings.usual)
        no_fills = np.full_like(self.fills, None)
        return replace(self, repairs=Repairs(self.repairs.baseline, findings), fills=no_fills)

    def lighter(self) -> list[Self]:
        """Return two conditioners that set the same faults aside, but leave loudness as it is.

        The second also leaves the cycles in, and only takes differences in place of whitening.
        """
        findings = self.repairs.findings
        findings = replace(findings, gains=np.full_like(findings.gains, None), shared=None)
        repairs = replace(self.repairs, findings=findings)
        uneven = replace(self, repairs=repairs, bound=np.full_like(self.bound, np.inf))
        differences = replace(
            uneven,
            repairs=repairs.with_cycles([]),
            filters=self.filters[:, :1] * [1, -1],
            level=np.zeros_like(self.level),
        )
        return [uneven, differences]

    def adapted_to(self, survey: Survey, recording: Recording, workers: Workers) -> Self:
        """Return the conditioner for a view of new data, which has its own faults and phases."""
        in_phase = self.in_phase_with(survey, recording, workers)
        baseline = in_phase.repairs.baseline
        repairs = Repairs(baseline, find_faults(recording, baseline, workers))
        return replace(self, center=in_phase.center).with_repairs(repairs)

    def with_repairs(self, repairs: Repairs) -> Self:
        """Return the conditioner with the repairs of new data, made as loud as the old."""
        findings = repairs.findings.as_loud_as(self.repairs.findings.usual)
        return replace(self, repairs=Repairs(repairs.baseline, findings))

    def in_phase_with(self, survey: Survey, recording: Recording, workers: Workers) -> Self:
        """Return the conditioner with the offsets and phases of new data, and with no faults."""
        baseline = self.repairs.baseline
        if baseline.cycles:
            baseline = CycleSearch(recording, self.center, workers).put_in_phase(baseline)
        centered = super().adapted_to(survey, recording, workers)
        return replace(centered, repairs=Repairs.without_faults(baseline))

    def polynomials(self) -> Floats:
        """Return the FIR filters from the user's units to the conditioned ones, one a row."""
        return self.scale[:, None] * self.filters

    def reach(self, recording: Recording) -> int:
        """Return how many rows on each side bear on a block: the filter's, its echo's, a gap's."""
        of_gaps = LONGEST_FILL if self.shredded.any() else 0
        return (3 if recording.gappy else 2) * MAX_ORDER + of_gaps

    def transform(self, recording: Recording) -> Array:
        """Return the conditioned samples of an extracted recording."""
        runs, (track, white) = recording.runs, self.whiten(recording)
        return beside(recording.values, white[:, track.times(runs.before, runs.length)].T)

    def whiten(self, recording: Recording) -> tuple[Track, Floats]:
        """Return an extracted recording as a track, and conditioned in the same layout."""
        runs, x = recording.runs, to_host(self.centered(recording))
        track = Track.lay_out(x, runs.extent)
        if self.taps.size:
            subtract(track, self.taps)
        if self.floor.any():
            add_floor(track, self.floor, self.seed, runs.origins())
        for column in np.flatnonzero(self.fills):
            values = track.x[column, track.times()]
            missing = np.isnan(values)
            values[missing] = self.fills[column].at(runs.origins()[missing])
            track.x[column, track.times()] = values
        if recording.gappy:
            track.bridge_gaps(self.shredded)

        white = track.innovations(self.filters, self.level)
        white -= self.level[:, None]
        if self.repairs.findings.uneven:
            white[:, track.times()] *= self.evening(runs)
        tame(white, self.filters, self.median, self.bound, track.room())
        return track, white


def _centers(survey: Survey, columns: Ints, scale: Floats) -> Floats:
    return np.nan_to_num(survey.mean[:, columns] * scale).T


def hold_if_small(recording: Recording, workers: Workers) -> Recording:
    """Condition a recording once and for all, if that takes little memory."""
    most = _HELD_VALUES if recording.in_memory else _HELD_FILE_VALUES
    return hold(recording, workers) if recording.n_rows * recording.n_columns <= most else recording


def hold(recording: Recording, workers: Workers) -> Recording:
    """Condition a recording once and keep the result, unless it lives on a cluster."""
    if recording.transform is None or is_dask(recording.values):
        return recording
    xp, n_channels = namespace(recording.values), recording.n_channels
    shape = (recording.n_columns, recording.n_rows)  # as they are conditioned, and mostly read
    samples = xp.empty(shape, dtype=xp.float64, device=recording.values.device).T

    def fill(rows: slice, channels: slice) -> None:
        block = recording.select(channels).during(recording.runs.cover(rows)).samples()
        width = channels.stop - channels.start
        samples[rows, channels] = block[:, :width]
        if channels.start == 0 and recording.n_confounders:
            samples[rows, n_channels:] = block[:, width:]

    panels = slices(n_channels, max(LEAST_PANEL, BLOCK // recording.n_rows))
    periods = slices(recording.n_rows, BLOCK // panels[0].stop)
    jobs = [partial(fill, rows, channels) for rows in periods for channels in panels]
    list(workers.run(jobs, "Conditioning"))
    return recording.holding(samples)
