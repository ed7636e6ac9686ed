"""Learn the conditioning from an excerpt of the recording."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from .._arrays import (
    Bools,
    Floats,
    Ints,
    slices,
    spread,
    to_host,
)
from .._input.survey import Survey
from .._recording import BLOCK, Recording
from .._workers import Workers
from .autoregression import MAX_ORDER, Track, Whitening, fit_filters, shorten
from .confounders import fit_taps, lags_left
from .gaps import extend
from .outliers import find_bounds, tame

_EXCERPT = 4096  # rows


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
        for (_, some), result in zip(views, workers.run(jobs, "Conditioning"), strict=True):
            for name, values in result.items():
                if name not in learned:
                    learned[name] = np.zeros((len(every), *values.shape[1:]))
                learned[name][np.r_[some, every[n_channels:]]] = values

    width = max(32, BLOCK // excerpt.runs.n_rows)
    learn([(excerpt, every[some]) for some in slices(n_channels, width)])
    if runs.n_rows > _EXCERPT:
        # A channel that the excerpt mostly missed is learned from where it starts.
        missed = np.flatnonzero(learned["n_seen"][:n_channels] < _EXCERPT // 16)
        starts = found.first[recording.columns[missed]] // 512 * 512
        learn(
            [
                (recording.during(runs.cover(slice(row, row + _EXCERPT))), missed[starts == row])
                for row in np.unique(starts)
            ]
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


def _learn(excerpt: Recording, whitening: Whitening, shared: Floats | None) -> dict[str, Floats]:
    """Fit the confounders' taps, whitening and clipping to a few centred channels."""
    own = excerpt.extract()
    conditioning, runs = own.conditioning, own.runs
    assert conditioning is not None
    length = runs.before + runs.length + runs.after
    x = to_host(conditioning.centered(own.values, runs.trial, length))
    complete = not (runs.before.any() or runs.after.any())
    learned, white = _fit(conditioning.track(x, length, own.gappy), whitening, shared, complete)
    if own.n_confounders == 0:
        return learned
    # The confounders' taps improve with the filters, and the filters with them.
    taps = np.zeros((x.shape[1], own.n_confounders, MAX_ORDER + 1))
    for _ in range(4):
        if not (n_lags := lags_left(white, own.n_confounders)).any():
            break
        taps = fit_taps(Track.lay_out(x, length), learned["filters"], taps, n_lags)
        track = replace(conditioning, taps=taps).track(x, length, gappy=True)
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
    for attempt in range(3):
        filters = fit_filters(track.x, _taper(holes, ramp), whitening) if shared is None else shared
        filters = np.broadcast_to(filters, (len(track.x), MAX_ORDER + 1))
        white = track.innovations(shorten(filters))
        bounds = find_bounds(white, moving)
        wild = (abs(white - bounds[:, :1]) > bounds[:, 1:]) & moving
        # Filled gaps improve with the filter, and the filter with them.
        if attempt == 2 or (track.gaps is None and not wild.any()):
            break
        holes = holes | wild
        moving &= ~extend(wild, min(MAX_ORDER, int(track.length.sum()) // 16))

    tame(white, filters, bounds, room)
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
