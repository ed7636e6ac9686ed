"""Take recorded disturbances out of the channels, before whitening and at every frequency.

A segment only approximates a filter, so a strong confounder would leak through a regression at
each frequency. A short filter in time takes out its bulk first.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from ._arrays import Floats
from ._autoregression import MAX_ORDER, Track, convolve

_LEAD = 4  # samples by which a channel may be ahead of a confounder
# Lags in the order in which they join the regression.
_LAGS = np.array(sorted(range(-_LEAD, MAX_ORDER - _LEAD + 1), key=lambda k: abs(k - 0.25)))


def fit_taps(track: Track, n_confounders: int) -> Floats:
    """Regress each channel on lags of the confounders, which are the track's last rows.

    Differences are used, so that drift does no harm, and BIC picks the number of lags.
    Returns shape (n_rows, n_confounders, MAX_ORDER + 1).
    """
    steps = np.diff(np.where(track.room(), np.nan, track.x), axis=1)
    channels, confounders = steps[:-n_confounders], steps[-n_confounders:]
    design = np.concatenate([np.roll(confounders, lag, axis=1) for lag in _LAGS])
    known = np.logical_and.accumulate(~np.isnan(design))[n_confounders - 1 :: n_confounders]
    enough = known.sum(axis=1) >= 10 * n_confounders * np.arange(1, len(_LAGS) + 1)
    n_lags = int(np.sum(enough & (known.sum(axis=1) >= known[0].sum() / 3)))
    taps = np.zeros((len(steps), n_confounders, MAX_ORDER + 1))
    if n_lags == 0:
        return taps

    rows = known[n_lags - 1]
    design, channels = design[: n_lags * n_confounders, rows], channels[:, rows]
    gram = design @ design.T
    ridge = np.diag(1e-10 * gram.diagonal() + np.finfo(float).tiny)
    for tap, channel in zip(taps, channels, strict=False):
        size = abs(channel)
        if np.count_nonzero(size > 0) < 10 * n_confounders:
            continue
        used = size <= 2.5 * np.quantile(size[size > 0], 0.99)
        target, n_used = np.where(used, channel, 0), used.sum()
        factor = np.linalg.cholesky(gram - design[:, ~used] @ design[:, ~used].T + ridge)
        gain = solve_triangular(factor, design @ target, lower=True)
        left = 1 - np.cumsum(np.r_[0, gain**2])[::n_confounders] / (target @ target)
        counts = n_confounders * np.arange(n_lags + 1)
        bic = n_used * np.log(np.maximum(left, 1e-9)) + np.log(n_used) * counts
        if n := counts[np.where(10 * counts <= n_used, bic, np.inf).argmin()]:
            weights = solve_triangular(factor[:n, :n], gain[:n], lower=True, trans="T")
            tap[:, _LAGS[: n // n_confounders] + _LEAD] = weights.reshape(-1, n_confounders).T
    return taps


def subtract(track: Track, taps: Floats) -> None:
    """Apply `fit_taps`, in place. A sample that needs an unknown one becomes missing."""
    room = track.room()
    for confounder, filters in zip(track.x[-taps.shape[1] :], taps.swapaxes(0, 1), strict=True):
        unknown = np.isnan(confounder) | room
        known = np.tile(np.where(unknown, 0, confounder), (len(filters), 1))
        effect = convolve(known, filters)
        effect[convolve(np.tile(1.0 * unknown, (len(filters), 1)), abs(filters)) > 0] = np.nan
        track.x[:, :-_LEAD] -= effect[:, _LEAD:]
    track.x[:, room] = 0
