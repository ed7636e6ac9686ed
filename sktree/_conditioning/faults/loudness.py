"""Follow loudness that changes, so that it can be divided out and the loudest spell doesn't rule.

Loudness is a logarithm here, with one entry a block. Dividing two channels by different gains
lowers their coherence. So what all channels share is followed closely, and a channel gets a
gain of its own only where it departs far from that.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..._utils.arrays import Floats, Ints
from ..ranks import MAD_TO_DEVIATION, SortedRows, median

SLOW_BLOCKS = 65  # a running median over this many follows what lasts half as long
_BRIEF_BLOCKS = 5
# Times below the usual, from which on a quiet spell is raised no further. A gain can be anything,
# but when the whole network is quiet, more of what is left is the sensors' noise and rounding.
_QUIETEST, _QUIETEST_SHARED = np.log(30), np.log(2)

# The spread of the shared loudness is that of its quieter half, which bursts don't reach. It is
# under 0.2 for steady noise of any colour.
_VARYING = 0.3
_LEAST_SHARING = 3  # channels

_GAIN_CHANGE = np.log(2)  # in the slow loudness
_LOUD, _LOUD_SHARE = np.log(2.5), 0.03  # even the envelope of a sharp resonance is that loud less
_OWN_DEPARTURE = 0.4  # smaller departures are mostly the noise of measuring them


@dataclass(frozen=True)
class Curve:
    """A function of the input's rows that runs straight between `values` at some `rows`."""

    rows: Floats
    values: Floats

    def at(self, rows: Ints) -> Floats:
        """Evaluate the function."""
        return np.interp(rows, self.rows, self.values)

    def within(self, first: int, last: int) -> Curve:
        """Return only what bears on a range of rows."""
        low, high = np.searchsorted(self.rows, [first, last])
        part = slice(max(low - 1, 0), high + 1)
        return Curve(self.rows[part], self.values[part])


def shared_loudness(loudness: Floats) -> Floats:
    """Return what most channels' loudness does, or zeros if it is steady but for bursts.

    `loudness` has shape (n_channels, n_blocks), and is 0 where a channel is as loud as usual.
    """
    if len(loudness) < _LEAST_SHARING:
        return np.zeros(loudness.shape[1])
    rows = SortedRows(loudness.T, -np.inf < loudness.T)
    middle = (rows.at((rows.count - 1) // 2) + rows.median()) / 2
    shared = ndimage.convolve1d(middle, [0.25, 0.5, 0.25], mode="nearest")
    shared -= median(shared)
    if quiet_spread(shared) < _VARYING:
        return np.zeros_like(shared)
    return shared


def shared_gain(shared: Floats) -> Floats:
    """Return the part of the shared loudness that is divided out."""
    return np.maximum(shared, -_QUIETEST_SHARED)


def quiet_spread(loudness: Floats) -> float:
    """Return the standard deviation that the values below 0 suggest."""
    return MAD_TO_DEVIATION * median(-loudness[loudness < 0])


def running_median(loudness: Floats, n_blocks: int) -> Floats:
    """Return one channel's running median over the blocks that are not NaN, for all blocks."""
    known = np.flatnonzero(~np.isnan(loudness))
    if len(known) == 0:
        return np.zeros_like(loudness)
    smooth = ndimage.median_filter(loudness[known], min(n_blocks, len(known)), mode="reflect")
    return np.interp(np.arange(len(loudness)), known, smooth)


def own_loudness(departure: Floats) -> Floats | None:
    """Return the gain of one channel beyond the shared one, or None if it needs none.

    `departure` is its loudness less the shared, and NaN in the blocks that are set aside.
    """
    departure = departure - median(departure)
    slow, brief = running_median(departure, SLOW_BLOCKS), running_median(departure, _BRIEF_BLOCKS)
    if np.ptp(slow) < _GAIN_CHANGE and np.mean(brief > _LOUD) < _LOUD_SHARE:
        return None
    own = _beyond_noise(slow) + _beyond_noise(brief - slow)
    return np.maximum(own, -_QUIETEST)


def _beyond_noise(departure: Floats) -> Floats:
    """Shrink small departures to 0, smoothly, so that near copies get nearly the same gain."""
    return departure * -np.expm1(-((departure / _OWN_DEPARTURE) ** 4))
