"""Find wild values among the innovations, and scale them down."""

from __future__ import annotations

import numpy as np

from .._arrays import (
    Bools,
    Floats,
    Ints,
)
from .autoregression import MAX_ORDER, quantiles

_CLIP = 2.5  # times the 99th percentile: 6.4 standard deviations, out of a Gaussian's reach


def find_bounds(white: Floats, used: Bools) -> Floats:
    """Return each row's median, and how far from it a value is wild: never, in a short row."""

    def places(count: Ints) -> list[Ints]:
        tail = np.maximum(count // 200, 2)
        return [tail, count // 2, count - 1 - tail]

    values, count = quantiles(white, used, places)
    low, median, high = values.T
    size = _CLIP * np.maximum(high - median, median - low)
    return np.where(((count >= 32) & (size > 0))[:, None], np.c_[median, size], [0, np.inf])


def tame(white: Floats, filters: Floats, bounds: Floats, room: Bools) -> None:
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
