"""Apply one FIR filter to each row of an array.

`filters` has shape (n_channels, order + 1). A whitening filter is (1, -a1, -a2, ...) times a gain.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._utils.arrays import Bools, Floats

MAX_ORDER = 32  # enough for a slow sensor and a dozen tones
_LEAST_BLOCK = 8  # samples; smaller matrix products waste the processor's vector units
_NO_GAIN = 1e-9  # at frequency 0, which a filter has only if it takes differences


def convolve(x: Floats, filters: Floats, *, backwards: bool = False) -> Floats:
    """Filter `x`, shape (n_channels, n_times), where n_times is a multiple of `MAX_ORDER`.

    A block of the result depends on the same block of `x` and on one neighbour, so the filter is
    two matrix products.
    """
    n_channels, order = len(x), filters.shape[1] - 1
    if order == 0:
        return x * filters
    size = max(_LEAST_BLOCK, 2 ** (order - 1).bit_length())
    padded = np.zeros((n_channels, 3 * size - 1))
    padded[:, size - 1 : size + order] = filters
    toeplitz = np.ascontiguousarray(sliding_window_view(padded, 2 * size, axis=1)[:, ::-1])
    within, across = toeplitz[:, :, :size], toeplitz[:, :, size:]

    blocks = x.reshape(n_channels, -1, size)
    if backwards:
        result = blocks @ within.mT
        result[:, :-1] += blocks[:, 1:] @ across.mT
    else:
        result = blocks @ within
        result[:, 1:] += blocks[:, :-1] @ across
    return result.reshape(x.shape)


def shorten(filters: Floats) -> Floats:
    """Drop the trailing taps that are zero in every filter."""
    order = np.flatnonzero(filters.any(axis=0)).max(initial=0)
    return filters[:, : order + 1]


def takes_differences(filters: Floats) -> Bools:
    """Tell which whitening filters pass nothing of a constant. The last axis is the lag."""
    return abs(filters.sum(axis=-1)) < _NO_GAIN * abs(filters[..., 0])
