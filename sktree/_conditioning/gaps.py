"""Missing values: short gaps are filled in, long ones stay missing.

Arrays here have shape (n_channels, n_times).
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import solveh_banded

from .._arrays import Bools, Floats, Ints

SHORT_GAP = 16  # the most missing samples in a row that are filled in


def extend(mask: Bools, n: int) -> Bools:
    """Also mark the `n` samples that follow each marked one."""
    mask = mask.copy(order="K")
    reached = 0
    while reached < n:
        shift = min(reached + 1, n - reached)
        mask[:, shift:] |= mask[:, :-shift].copy(order="K")
        reached += shift
    return mask


def long_gaps(missing: Bools) -> Bools:
    """Mark the missing samples whose gap is too long to fill."""
    ends = ~extend(~missing, SHORT_GAP)
    ends[:, :SHORT_GAP] = False
    return extend(ends[:, ::-1], SHORT_GAP)[:, ::-1] if ends.any() else ends


def draw_lines(x: Floats, gaps: Ints) -> Ints:
    """Bridge gaps, given as sorted flat positions, in place.

    A gap with NaN on one side gets a level line. Returns the positions in such gaps.
    """
    flat = x.reshape(-1)
    first = np.flatnonzero(np.diff(gaps, prepend=-2) > 1)
    length = np.diff(first, append=len(gaps))
    left, right = flat[gaps[first] - 1], flat[gaps[first] + length]
    one_sided = np.isnan(left + right)
    left = np.where(np.isnan(left), right, left)
    slope = np.where(np.isnan(right), 0, right - left) / (length + 1)
    gap = np.repeat(np.arange(len(first)), length)
    flat[gaps] = left[gap] + slope[gap] * (np.arange(1, len(gaps) + 1) - first[gap])
    return gaps[one_sided[gap]]


def corrections(gradient: Floats, gaps: Ints, filters: Floats) -> Floats:
    """Return what to add in the gaps to make the sum of squared innovations least.

    `gradient` is the innovations filtered again, backwards in time. Gaps interact only within
    a filter's length, so the normal equations are banded.
    """
    size = filters.shape[1]
    padded = np.pad(filters, ((0, 0), (0, size)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)
    overlap = np.vecdot(windows, filters[:, None, :])  # zero at a distance of `size`
    row = gaps // gradient.shape[1] * (size + 1)
    bands = [overlap.take(row) * (1 + 1e-12)]
    while (distance := gaps[len(bands) :] - gaps[: -len(bands)]).min(initial=size) < size:
        band = np.zeros(len(gaps))
        band[: len(distance)] = overlap.take(row[: len(distance)] + np.minimum(distance, size))
        bands.append(band)
    return -solveh_banded(np.array(bands), gradient.take(gaps), lower=True, check_finite=False)
