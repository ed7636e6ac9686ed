"""Learn a robust conditioner from an excerpt of the recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from .._data.recording import Recording
from .._data.survey import Survey
from .._utils.arrays import BLOCK, Bools, Floats, Ints, to_host
from .._utils.indexing import slices, spread
from .._utils.workers import Reading, Workers
from .conditioner import LEAST_PANEL, Conditioner, RobustConditioner
from .confounders import fit_taps, lags_left, subtract
from .filters import MAX_ORDER, shorten
from .gaps import extend
from .outliers import find_bounds, tame
from .track import Track
from .whitening import Autoregressions, Whitening, taper_around

_EXCERPT_ROWS = 4096  # over a hundred for each tap
_EXCERPT_STRETCHES = 8
_STRETCH_ROWS = _EXCERPT_ROWS // _EXCERPT_STRETCHES
_LEAST_SEEN = _EXCERPT_ROWS // 16  # rows of a channel, below which the excerpt has missed it
_POOLED_CHANNELS = 64  # enough to stand for the mean spectrum of any number

# Filters improve with the fills, the wild values and the confounders' taps, and those with the
# filters. They settle within a few rounds.
_FILTER_ROUNDS, _CONFOUNDER_ROUNDS = 3, 4

# A taper's ramp is several filters long, so that it hardly leaks, but spares most of a short run.
_LONGEST_RAMP, _RAMPS_PER_RUN = 4 * MAX_ORDER, 8
_ECHOES_PER_EXCERPT = 16  # likewise, a wild value's echo may cost a short excerpt only so much
_CLEAR_MEAN = 3  # standard errors
_NO_GAIN = 1e-9  # at frequency 0, which a filter has only if it takes differences
_LEAST_VARIANCE = 1e-24  # of the mean square; anything less is rounding


@dataclass(frozen=True)
class _Learned:
    """What a `RobustConditioner` adds to centring, and how many samples of each column gave it."""

    taps: Floats
    filters: Floats
    median: Floats
    bound: Floats
    level: Floats
    observed: Floats
    n_seen: Ints

    def put(self, columns: Ints, part: _Learned) -> None:
        """Overwrite some columns."""
        for field in fields(self):
            getattr(self, field.name)[columns] = getattr(part, field.name)


class _Panel(NamedTuple):
    """A few channels, and the rows to learn them from."""

    rows: Recording
    channels: Ints


def learn_conditioners(
    recording: Recording,
    survey: Survey,
    whitenings: Sequence[Whitening],
    workers: Workers,
    *,
    pooled: bool = False,
) -> list[RobustConditioner]:
    """Learn one conditioner for each kind of whitening, from one reading of an excerpt.

    If `pooled`, all channels get the same filter.
    """
    centering = Conditioner.of(survey, recording.columns)
    recording = centering.apply(recording)
    excerpt = recording.excerpt(_EXCERPT_ROWS, _EXCERPT_STRETCHES)
    common_filter = _pooled_filter(excerpt, workers) if pooled else None
    totals = [_nothing_learned(recording) for _ in whitenings]
    channels, confounders = np.split(np.arange(recording.n_columns), [recording.n_channels])

    def learn(panels: list[_Panel], kinds: Sequence[Whitening], into: list[_Learned]) -> None:
        views = [panel.rows.select(panel.channels) for panel in panels]
        jobs = [Reading(_learn_panel, view, kinds, common_filter) for view in views]
        for panel, parts in zip(panels, workers.run(jobs, "Conditioning"), strict=True):
            for total, part in zip(into, parts, strict=True):
                total.put(np.concatenate([panel.channels, confounders]), part)

    width = max(LEAST_PANEL, BLOCK // excerpt.n_rows)
    panels = [_Panel(excerpt, channels[part]) for part in slices(len(channels), width)]
    learn(panels, whitenings, totals)
    if recording.n_rows > _EXCERPT_ROWS:
        for whitening, total in zip(whitenings, totals, strict=True):
            missed = np.flatnonzero(total.n_seen[channels] < _LEAST_SEEN)
            learn(_from_their_starts(recording, survey, missed), [whitening], [total])

    return [
        RobustConditioner(
            centering.scale,
            centering.center,
            total.taps,
            shorten(total.filters),
            total.median,
            total.bound,
            total.level,
            total.observed if recording.gappy else np.ones_like(total.observed),
        )
        for total in totals
    ]


def _nothing_learned(recording: Recording) -> _Learned:
    n_columns = recording.n_columns
    taps = np.zeros((n_columns, recording.n_confounders, MAX_ORDER + 1))
    return _Learned(taps, np.zeros((n_columns, MAX_ORDER + 1)), *np.zeros((5, n_columns)))


def _from_their_starts(recording: Recording, survey: Survey, channels: Ints) -> list[_Panel]:
    """Group channels by where they are first observed, each group with the rows from there on."""
    first_rows = survey.first_seen[recording.columns[channels]] // _STRETCH_ROWS * _STRETCH_ROWS
    panels = []
    for row in np.unique(first_rows):
        runs = recording.runs.cover(slice(row, row + _EXCERPT_ROWS))
        panels.append(_Panel(recording.during(runs), channels[first_rows == row]))
    return panels


def _pooled_filter(excerpt: Recording, workers: Workers) -> Floats:
    """Return one filter for all channels, shape (1, MAX_ORDER + 1)."""
    view = excerpt.select(spread(excerpt.n_channels, _POOLED_CHANNELS))
    (learned,) = workers.run([Reading(_learn_pooled, view)], "Conditioning")
    return learned.filters[:1]


def _learn_pooled(excerpt: Recording) -> _Learned:
    return _Learner(excerpt, pooled=True).learn("full")


def _learn_panel(
    excerpt: Recording, whitenings: Sequence[Whitening], common_filter: Floats | None
) -> list[_Learned]:
    learner = _Learner(excerpt, common_filter=common_filter)
    return [learner.learn(whitening) for whitening in whitenings]


class _Learner:
    """Fits the confounders' taps, whitening and bounds to a few centred channels."""

    def __init__(
        self, excerpt: Recording, *, pooled: bool = False, common_filter: Floats | None = None
    ) -> None:
        excerpt = excerpt.extract()
        assert isinstance(excerpt.transform, Conditioner)
        self._centered = to_host(excerpt.transform.centered(excerpt))
        self._extent, self._n_confounders = excerpt.runs.extent, excerpt.n_confounders
        self._is_whole = not (excerpt.runs.before.any() or excerpt.runs.after.any())
        self._pooled, self._common_filter = pooled, common_filter
        usual_run = int(np.median(self._extent))
        self._ramp = min(_LONGEST_RAMP, max(1, usual_run // _RAMPS_PER_RUN))

        # Every kind of whitening starts from the same track and the same autoregressions.
        self._track = self._lay_out()
        if excerpt.gappy:
            self._track.bridge_gaps()
        self._first_fit = self._autoregressions(self._track, _holes(self._track))

    def learn(self, whitening: Whitening) -> _Learned:
        taps = np.zeros((self._centered.shape[1], self._n_confounders, MAX_ORDER + 1))
        learned, white = self._fit(self._track.copy(), self._first_fit, whitening, taps)
        for _ in range(_CONFOUNDER_ROUNDS if self._n_confounders else 0):
            n_lags = lags_left(white, self._n_confounders)
            if not n_lags.any():
                break
            track = self._lay_out()
            taps = fit_taps(track, learned.filters, taps, n_lags)
            subtract(track, taps)
            track.bridge_gaps()
            learned, white = self._fit(
                track, self._autoregressions(track, _holes(track)), whitening, taps
            )
        return learned

    def _lay_out(self) -> Track:
        return Track.lay_out(self._centered, self._extent)

    def _autoregressions(self, track: Track, holes: Bools) -> Autoregressions:
        return Autoregressions(track.x, taper_around(holes, self._ramp), pooled=self._pooled)

    def _fit(
        self, track: Track, models: Autoregressions, whitening: Whitening, taps: Floats
    ) -> tuple[_Learned, Floats]:
        """Return what is learned from a track, and its whitened rows less their level."""
        room, holes = track.room(), _holes(track)
        # Only samples that differ from the one before set the bounds, so that a channel of rare
        # events keeps them.
        moving = (track.x != np.roll(track.x, 1, axis=1)) & ~room
        echo = min(MAX_ORDER, int(track.length.sum()) // _ECHOES_PER_EXCERPT)
        for rounds_left in reversed(range(_FILTER_ROUNDS)):
            filters = models.filters(whitening)
            if self._common_filter is not None:
                filters[:] = self._common_filter
            white = track.innovations(shorten(filters))
            median, bound = find_bounds(white, moving)
            wild = (abs(white - median[:, None]) > bound[:, None]) & moving
            if rounds_left == 0 or (track.gaps is None and not wild.any()):
                break
            holes = holes | wild
            moving &= ~extend(wild, echo)
            models = self._autoregressions(track, holes)

        tame(white, filters, median, bound, room)
        white = white[:, track.times()]
        n_seen = np.full(len(white), white.shape[1])
        n_filled = np.zeros_like(n_seen)
        if track.gaps is not None:
            n_seen, white = np.sum(~np.isnan(white), axis=1), np.nan_to_num(white)
            n_filled = np.bincount(track.gaps.filled // len(room), minlength=len(white))
        count = np.maximum(n_seen, 1)
        level, gain = self._standardize(white, count, filters)
        learned = _Learned(
            taps=taps,
            filters=filters * gain[:, None],
            median=median * gain,
            bound=bound * gain,
            level=level * gain,
            observed=1 - n_filled / count,
            n_seen=n_seen,
        )
        white -= level[:, None]
        return learned, white

    def _standardize(self, white: Floats, count: Ints, filters: Floats) -> tuple[Floats, Floats]:
        """Return the level to subtract from each row, and the gain that makes its variance 1."""
        level, power = white.sum(axis=1) / count, np.vecdot(white, white) / count
        if not self._is_whole:
            # A mean that is only the excerpt's noise would put an offset into the whole recording.
            is_noise = level**2 * count < _CLEAR_MEAN**2 * (power - level**2)
            passes_mean = abs(filters.sum(axis=1)) > _NO_GAIN
            level = np.where(is_noise & passes_mean, 0, level)
        deviation = np.sqrt(np.maximum(power - level**2, _LEAST_VARIANCE * power))
        return level, 1 / np.where(deviation > 0, deviation, 1)


def _holes(track: Track) -> Bools:
    """Mark what a filter can't be fitted to: the room between runs, and long gaps."""
    room = track.room()
    return room[None, :] if track.gaps is None else room | track.gaps.lost
