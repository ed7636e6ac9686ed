"""Make every channel centred, white and free of wild values, without changing any true rate.

Conditioning is learned on an excerpt, and applied to one block at a time.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ._arrays import Array, Bools, Floats, Ints, beside, is_dask, namespace, slices, spread, to_host
from ._autoregression import MAX_ORDER, Track, Whitening, fit_filters, quantiles, shorten
from ._confounders import fit_taps, lags_left, subtract
from ._gaps import extend, long_gaps
from ._recording import BLOCK, Recording
from ._runs import Runs
from ._survey import Survey
from ._workers import Workers

_EXCERPT = 4096  # rows to learn from
_CLIP = 2.5  # times the 99th percentile: 6.4 standard deviations, out of a Gaussian's reach


@dataclass(frozen=True)
class Conditioning:
    """What is done to each channel, in the order of the fields. The first axis is the channel.

    Attributes
    ----------
    scale : ndarray
        A power of two, which is 1 unless squares would overflow or vanish.
    center : ndarray of shape (n_channels, n_trials)
    taps : ndarray of shape (n_channels, n_confounders, n_lags), or None
        The confounders' effect.
    filters : ndarray of shape (n_channels, order + 1), or None
        Whitening, to unit variance. Without it, nothing below is done.
    bounds : ndarray of shape (n_channels, 2), or None
        Where the whitened values are clipped.
    level : ndarray or None
        The mean that is left after clipping.
    """

    scale: Floats
    center: Floats
    taps: Floats | None = None
    filters: Floats | None = None
    bounds: Floats | None = None
    level: Floats | None = None

    def select(self, channels: Ints) -> Conditioning:
        """Return the conditioning of some channels."""
        parts = {name: part[channels] for name, part in vars(self).items() if part is not None}
        return Conditioning(**parts)

    def reach(self, gappy: bool) -> int:
        """Return how many rows on each side of a block bear on it."""
        return 3 * MAX_ORDER if gappy else 0 if self.filters is None else 2 * MAX_ORDER

    def polynomials(self) -> Floats:
        """Return, for each channel, the FIR filter from its own units to the conditioned ones."""
        return self.scale[:, None] * (1.0 if self.filters is None else self.filters)

    def apply(self, values: Array, runs: Runs, gappy: bool) -> Array:
        """Condition runs that lie end to end with their context, and drop the context."""
        length = runs.before + runs.length + runs.after
        x = self._centered(values, runs.trial, length)
        if self.filters is None and not gappy:
            return x
        x = to_host(x)
        if self.filters is None:
            fill = np.isnan(x)
            fill &= ~long_gaps(fill.T).T
            np.putmask(x, fill, 0)
            return beside(values, x if len(x) == runs.n_rows else x[runs.rows()])

        track = self._track(x, length, gappy)
        result = track.innovations(self.filters, self.level)
        if self.bounds is not None:
            _tame(result, self.filters, self.bounds, track.room())
        if self.level is not None:
            result -= self.level[:, None]
        return beside(values, result[:, track.times(runs.before, runs.length)].T)

    def _centered(self, values: Array, trial: Ints, length: Ints) -> Array:
        xp = namespace(values)
        x = xp.astype(values, xp.float64, copy=False)
        if (self.scale != 1).any():
            x = x * beside(x, self.scale)
        center = self.center.T[trial[0] if np.ptp(trial) == 0 else np.repeat(trial, length)]
        return x - beside(x, center)

    def _track(self, x: Floats, length: Ints, gappy: bool) -> Track:
        track = Track.lay_out(x, length)
        if self.taps is not None:
            subtract(track, self.taps)
        if gappy:
            track.bridge_gaps()
        return track


def center(found: Survey, columns: Ints, n_confounders: int) -> Recording:
    """Return some columns of a surveyed recording, less each trial's mean."""
    size = np.fmax.reduce(np.fmax(abs(found.low), abs(found.high)), axis=0)[columns]
    exponent = np.frexp(size)[1]
    scale = np.ldexp(1.0, np.where(abs(exponent) > 100, np.clip(-exponent, -1022, 1023), 0))
    conditioning = Conditioning(scale, np.nan_to_num(found.mean[:, columns] * scale).T)
    return replace(
        found.recording,
        columns=columns,
        n_confounders=n_confounders,
        conditioning=conditioning,
        gappy=bool(found.gappy[columns].any()),
    )


def whiten(
    recording: Recording, found: Survey, whitening: Whitening, workers: Workers
) -> Recording:
    """Learn the rest of the conditioning of a centred recording."""
    n_channels, runs = recording.n_channels, recording.runs
    excerpt = recording.during(runs.excerpt(_EXCERPT, 8))
    shared = None
    if whitening == "shared":
        job = partial(_learn, excerpt.select(spread(n_channels, 64)), whitening, None)
        (first,) = workers.run([job], "Conditioning")
        shared = first["filters"][:1]

    learned: dict[str, Floats] = {}
    every = np.arange(len(recording.columns))

    def learn(views: list[tuple[Recording, Ints]]) -> None:
        jobs = [partial(_learn, view.select(some), whitening, shared) for view, some in views]
        for (_, some), found in zip(views, workers.run(jobs, "Conditioning"), strict=True):
            for name, values in found.items():
                whole = learned.setdefault(name, np.zeros((len(every), *values.shape[1:])))
                whole[np.r_[some, every[n_channels:]]] = values

    width = max(32, BLOCK // excerpt.runs.n_rows)
    learn([(excerpt, every[some]) for some in slices(n_channels, width)])
    if runs.n_rows > _EXCERPT:
        # A channel that the excerpt mostly missed is learned from where it starts.
        missed = np.flatnonzero(learned["n_seen"][:n_channels] < _EXCERPT // 16)
        starts = found.first[recording.columns[missed]] // 512 * 512
        views = [recording.during(runs.cover(slice(s, s + _EXCERPT))) for s in np.unique(starts)]
        learn(
            [(view, missed[starts == s]) for view, s in zip(views, np.unique(starts), strict=True)]
        )

    assert recording.conditioning is not None
    conditioning = replace(
        recording.conditioning,
        taps=learned.get("taps"),
        filters=shorten(learned["filters"]),
        bounds=learned["bounds"],
        level=learned["level"],
    )
    gappy = recording.gappy or recording.n_confounders > 0
    observed = np.maximum(learned["observed"][:n_channels], 1 / 3) if recording.gappy else None
    return replace(recording, conditioning=conditioning, gappy=gappy, observed=observed)


def hold(recording: Recording, workers: Workers) -> Recording:
    """Condition a recording once and keep the result, unless it lives on a cluster."""
    if recording.conditioning is None or is_dask(recording.values):
        return recording
    xp, n_channels = namespace(recording.values), recording.n_channels
    shape = (recording.runs.n_rows, len(recording.columns))
    samples = xp.empty(shape, dtype=xp.float64, device=recording.values.device)

    def fill(rows: slice, channels: slice) -> None:
        part = recording.select(channels).during(recording.runs.cover(rows)).samples()
        width = channels.stop - channels.start
        samples[rows, channels] = part[:, :width]
        if channels.start == 0 and recording.n_confounders:
            samples[rows, n_channels:] = part[:, width:]

    panels = slices(n_channels, max(32, BLOCK // shape[0]))
    times = slices(shape[0], BLOCK // panels[0].stop)
    list(workers.run([partial(fill, t, c) for t in times for c in panels], "Conditioning"))
    return recording.holding(samples)


def _learn(excerpt: Recording, whitening: Whitening, shared: Floats | None) -> dict[str, Floats]:
    """Fit the confounders' taps, whitening and clipping to a few centred channels."""
    own = excerpt.extract()
    conditioning, runs = own.conditioning, own.runs
    assert conditioning is not None
    length = runs.before + runs.length + runs.after
    x = to_host(conditioning._centered(own.values, runs.trial, length))
    complete = not (runs.before.any() or runs.after.any())
    learned, white = _fit(conditioning._track(x, length, own.gappy), whitening, shared, complete)
    if own.n_confounders == 0:
        return learned
    # The confounders' taps improve with the filters, and the filters with them.
    taps = np.zeros((x.shape[1], own.n_confounders, MAX_ORDER + 1))
    for _ in range(4):
        if not (n_lags := lags_left(white, own.n_confounders)).any():
            break
        taps = fit_taps(Track.lay_out(x, length), learned["filters"], taps, n_lags)
        track = replace(conditioning, taps=taps)._track(x, length, gappy=True)
        learned, white = _fit(track, whitening, shared, complete)
    return learned | {"taps": taps}


def _fit(
    track: Track, whitening: Whitening, shared: Floats | None, complete: bool
) -> tuple[dict[str, Floats], Floats]:
    """Fit whitening and clipping to a track, which is the `complete` recording or an excerpt.

    Also returns the conditioned rows.
    """
    room = track.room()
    # Only samples that differ from the one before set the clipping bounds, so that a channel of
    # rare events keeps them.
    moving = (track.x != np.roll(track.x, 1, axis=1)) & ~room
    holes = room[None, :] if track.lost is None else room | track.lost
    ramp = min(128, max(1, int(np.median(track.length)) // 8))
    for attempt in range(4):
        filters = fit_filters(track.x, _taper(holes, ramp), whitening) if shared is None else shared
        filters = np.broadcast_to(filters, (len(track.x), MAX_ORDER + 1))
        white = track.innovations(shorten(filters))
        bounds = _bounds(white, moving)
        wild = (abs(white - bounds[:, :1]) > bounds[:, 1:]) & moving
        # Filled gaps improve with the filter, and the filter with them.
        if not (wild.any() and attempt < 2) and (track.gaps is None or attempt == 2):
            break
        holes = holes | wild
        moving &= ~extend(wild, min(MAX_ORDER, int(track.length.sum()) // 16))

    _tame(white, filters, bounds, room)
    white = white[:, track.times()]
    n_seen = np.full(len(white), white.shape[1])
    if track.lost is not None:
        n_seen, white = np.sum(~np.isnan(white), axis=1), np.nan_to_num(white)
    count = np.maximum(n_seen, 1)
    mean, power = white.sum(axis=1) / count, np.vecdot(white, white) / count
    # An excerpt's mean that is only its own noise would put an offset into the whole recording.
    noise = (mean**2 * count < 9 * (power - mean**2)) & (abs(filters.sum(axis=1)) > 1e-9)
    level = mean if complete else np.where(noise, 0, mean)
    deviation = np.sqrt(np.maximum(power - level**2, 1e-24 * power))
    gain = 1 / np.where(deviation > 0, deviation, 1)[:, None]
    scaled = {"filters": filters * gain, "bounds": bounds * gain, "level": level * gain[:, 0]}
    filled = 0 if track.gaps is None else np.bincount(track.gaps // len(room), minlength=len(white))
    return scaled | {"n_seen": n_seen, "observed": 1 - filled / count}, white - level[:, None]


def _taper(holes: Bools, ramp: int) -> Floats:
    """Return weights that fall smoothly to 0 at every hole."""
    common = holes.all(axis=0, keepdims=True)
    own = np.flatnonzero((holes != common).any(axis=1))
    rows = np.concatenate([common, holes[own]])
    t = np.arange(holes.shape[1], dtype=np.int32)
    since = t - np.maximum.accumulate(rows * t, axis=1)
    until = (t - np.maximum.accumulate(rows[:, ::-1] * t, axis=1))[:, ::-1]
    shape = np.sin(np.linspace(0, np.pi / 2, ramp + 1)) ** 2
    weights = shape.take(np.minimum(since, until), mode="clip")
    if len(own) == 0:
        return weights
    which = np.zeros(len(holes), dtype=np.intp)
    which[own] = 1 + np.arange(len(own))
    return weights[which]


def _bounds(white: Floats, used: Bools) -> Floats:
    """Return each row's clipping bounds, shape (n_rows, 2). Too few values give none."""

    def places(count: Ints) -> list[Ints]:
        tail = np.maximum(count // 200, 2)
        return [tail, count // 2, count - 1 - tail]

    values, count = quantiles(white, used, places)
    low, median, high = values.T
    size = _CLIP * np.maximum(high - median, median - low)
    return np.where(((count >= 32) & (size > 0))[:, None], np.c_[median, size], [0, np.inf])


def _tame(white: Floats, filters: Floats, bounds: Floats, room: Bools) -> None:
    """Scale each wild value down to the bound, in place, and with it the filter's echo of it."""
    middle, size = bounds[:, :1], bounds[:, 1:]
    white[:, room] = middle
    ends = np.c_[np.fmin.reduce(white, axis=1), np.fmax.reduce(white, axis=1)]
    rows = np.flatnonzero((abs(ends - middle) > size).any(axis=1))
    if len(rows):
        centered = white[rows] - middle[rows]
        excess = np.fmax(abs(centered) / size[rows], 1)
        order = np.count_nonzero(filters[rows], axis=1) - 1
        for shift in 2 ** np.arange(min(int(order.max()), MAX_ORDER - 1).bit_length()):
            long = order >= shift
            excess[long, shift:] = np.maximum(excess[long, shift:], excess[long, :-shift])
        # The echo of a gross one is no measure of anything, and is pushed further down.
        echo = np.where(order[:, None] > 0, excess[:, :-1] ** 2 / 3, 1)
        excess[:, 1:] = np.maximum(excess[:, 1:], echo)
        white[rows] = centered / excess + middle[rows]
