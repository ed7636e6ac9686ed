"""Take recorded disturbances out of the channels, before whitening and at every frequency.

A segment only approximates a filter, so a strong confounder would leak through a regression at
each frequency. A short filter in time takes out its bulk first.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from .._arrays import Floats, Ints
from .autoregression import MAX_ORDER, Track, shorten
from .tones import without_tones

_LEAD = 4  # samples by which a channel may be ahead of a confounder
# Lags in the order in which they join the regression.
_LAGS = np.array(sorted(range(-_LEAD, MAX_ORDER - _LEAD + 1), key=lambda k: abs(k - 0.25)))


def lags_left(white: Floats, n_confounders: int) -> Ints:
    """Count the lags needed to reach all that is left of the confounders in each whitened row."""
    white = np.nan_to_num(white)
    channels = white[:-n_confounders]
    design = _lagged(white[-n_confounders:])
    size = np.outer(np.vecdot(channels, channels), np.vecdot(design, design))
    clear = (channels @ design.T) ** 2 * white.shape[1] > 4.5**2 * size
    return (clear * (1 + np.arange(len(design)) // n_confounders)).max(axis=1)


def fit_taps(track: Track, filters: Floats, taps: Floats, n_lags: Ints) -> Floats:
    """Regress channels on lags of the confounders, which are the track's last rows.

    Both sides pass through the channel's own filter, which should whiten what the regression
    leaves. Rows that the earlier `taps` fit badly count less, and BIC picks the number of lags.
    A channel that needs no more lags keeps its taps, of shape (n_confounders, MAX_ORDER + 1).
    """
    room, q = track.room(), taps.shape[1]
    x = np.where(room, np.nan, track.x)
    design = _lagged(x[-q:])
    known = np.logical_and.accumulate(~np.isnan(design))[q - 1 :: q]
    result = taps.copy()
    for channel in np.flatnonzero(n_lags):
        used = np.flatnonzero(taps[channel].any(axis=0)[_LAGS + _LEAD]).max(initial=0) + 1
        counts = np.sum(known[: max(n_lags[channel] + 2, used)] & ~np.isnan(x[channel]), axis=1)
        enough = (counts >= 10 * q * np.arange(1, len(counts) + 1)) & (counts >= 0.6 * counts[0])
        if not enough.any():
            continue
        lags = _LAGS[: enough.sum()] + _LEAD
        rows = np.concatenate([x[channel, None], design[: len(lags) * q]])
        rows[:, np.isnan(rows).any(axis=0)] = np.nan
        rows[:, room] = 0
        both = Track(rows, track.start, track.length)
        both.bridge_gaps()
        white = both.innovations(shorten(filters[channel, None]).repeat(len(rows), axis=0))
        white = white[:, ~(room | np.isnan(white[0]))]
        if white.shape[1] < 10 * q or np.ptp(white[0]) == 0:
            continue
        white = without_tones(white)  # or the taps would cancel the channel's own hum
        earlier = taps[channel][:, lags].T.ravel()
        result[channel][:, lags] = _regress(white[0], white[1:], earlier, q).reshape(-1, q).T
    return result


def _lagged(confounders: Floats) -> Floats:
    return np.concatenate([np.roll(confounders, lag, axis=1) for lag in _LAGS])


def _regress(target: Floats, design: Floats, earlier: Floats, group: int) -> Floats:
    """Fit the best number of leading groups of the design's rows."""
    error = target - earlier @ design
    error = abs(error - np.median(error))
    bound = max(2.5 * np.quantile(error, 0.95), 1e-9 * abs(target).max())
    trust = bound / np.maximum(error, bound)
    rows = np.r_[[target], design] * trust
    rows -= np.outer(rows @ trust / (trust @ trust), trust)
    target, design = rows[0], rows[1:]

    gram = design @ design.T
    factor = np.linalg.cholesky(gram + np.diag(1e-12 * gram.diagonal() + np.finfo(float).tiny))
    gain = solve_triangular(factor, design @ target, lower=True)
    left = 1 - np.cumsum(np.r_[0, gain**2])[::group] / (target @ target)
    sizes = np.arange(0, len(design) + 1, group)
    best = sizes[
        np.argmin(len(target) * np.log(np.maximum(left, 1e-11)) + np.log(len(target)) * sizes)
    ]
    weights = np.zeros_like(earlier)
    if best:
        weights[:best] = solve_triangular(factor[:best, :best], gain[:best], lower=True, trans="T")
    return weights


def subtract(track: Track, taps: Floats) -> None:
    """Apply `fit_taps`, in place. A sample that needs an unknown one becomes missing."""
    room = track.room()
    for confounder, filters in zip(track.x[-taps.shape[1] :], taps.swapaxes(0, 1), strict=True):
        unknown = np.isnan(confounder) | room
        known = np.where(unknown, 0, confounder)
        used = np.flatnonzero(filters.any(axis=0))
        lagged, doubt = (
            np.array([np.roll(row, lag - _LEAD) for lag in used]).reshape(len(used), len(row))
            for row in (known, unknown)
        )
        track.x -= filters[:, used] @ lagged
        times = np.flatnonzero(doubt.any(axis=0))
        track.x[:, times] += np.where(abs(filters[:, used]) @ doubt[:, times] > 0, np.nan, 0)
    track.x[:, room] = 0
