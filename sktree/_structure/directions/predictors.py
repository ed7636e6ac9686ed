"""Fit each channel's filter from its own past and from its parent."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._conditioning.filters import shorten
from ..._data.recording import Recording
from ..._utils.arrays import Floats, Ints
from ..._utils.workers import Workers
from .candidates import LONGEST_FILTER, N_PARENT_LAGS, Candidates
from .evidence import Regressions, regress
from .lagged import Lags, over_grams

NO_PARENT = -1

# A filter reaches further than the lags that chose its arc: tails matter to a prediction.
_SHORTEST_FILTER, _N_OWN_LAGS = 96, 8
_MARGIN = 16  # lags on each side of the clear ones
_ROWS_PER_LAG = 8  # a short recording supports no more
_NO_GAIN = 1e-9  # at frequency 0, which a filter has only if it takes differences


@dataclass(frozen=True)
class Predictors:
    """One model for each conditioned channel: own * child - taps * parent is white noise.

    Attributes
    ----------
    parents : ndarray of shape (n_channels,)
        `NO_PARENT` for a channel without one.
    first : ndarray of shape (n_channels,)
        The lag of the first tap.
    taps, own : ndarray of shape (n_channels, n_lags)
    variance : ndarray of shape (n_channels,)
        Of the noise.
    """

    parents: Ints
    first: Ints
    taps: Floats
    own: Floats
    variance: Floats

    @property
    def reach(self) -> int:
        """How many earlier rows bear on a prediction."""
        return int(self.first.max()) + self.taps.shape[1] + self.own.shape[1]

    def peak_lags(self, children: Ints) -> Ints:
        """Return the lag of the largest tap of some channels' filters."""
        return self.first[children] + abs(self.taps[children]).argmax(axis=1)

    def transfer(self, child: int, conditioning: Floats) -> tuple[Floats, Floats]:
        """Return the filter (b, a) from the parent to this channel, in their own units.

        `conditioning` holds each channel's own filter, shape (n_channels, n_taps).
        """
        of_parent = np.trim_zeros(conditioning[self.parents[child]], "b")
        of_child = np.trim_zeros(conditioning[child], "b")
        while _takes_differences(of_parent) and _takes_differences(of_child):  # which cancel
            of_parent, of_child = np.cumsum(of_parent)[:-1], np.cumsum(of_child)[:-1]
        b = np.convolve(np.pad(self.taps[child], (self.first[child], 0)), of_parent)
        a = np.convolve(np.trim_zeros(self.own[child], "b"), of_child)
        with np.errstate(over="ignore"):  # units may differ by more than a float can hold
            return shorten(b[None])[0] / a[0], a / a[0]


class Models(NamedTuple):
    """Every channel's model with its parent, if it has one, and without."""

    joint: Predictors
    alone: Predictors


def fit_models(
    candidates: Candidates, chosen: Ints, recording: Recording, max_lag: int, workers: Workers
) -> Models:
    """Fit the filters of the `chosen` arcs."""
    channels = np.arange(recording.n_channels)
    no_parents = np.full_like(channels, NO_PARENT)
    parents = no_parents.copy()
    chosen_parents, children = candidates.ends[chosen].T
    parents[children] = chosen_parents
    is_root = parents == NO_PARENT

    lags = _filter_lags(candidates, chosen, recording, max_lag)
    ends = np.column_stack([np.where(is_root, channels, parents), channels])  # roots are redone
    fits = list(over_grams(partial(regress, width=lags.width), recording, ends, lags, workers))
    joint, alone = _join([fit.joint for fit in fits]), _join([fit.alone for fit in fits])
    for with_parent, without in zip(joint, alone, strict=True):
        with_parent[is_root] = without[is_root]
    return Models(
        Predictors(parents, lags.first, *joint), Predictors(no_parents, lags.first, *alone)
    )


def _filter_lags(candidates: Candidates, chosen: Ints, recording: Recording, max_lag: int) -> Lags:
    """Give every channel a window that holds the clear lags of its arc."""
    children = candidates.ends[chosen, 1]
    first_clear, last_clear = np.zeros((2, recording.n_channels), dtype=np.intp)
    first_clear[children] = candidates.clear.first[chosen]
    last_clear[children] = candidates.clear.last[chosen]

    needed = abs(last_clear - first_clear).max() + 2 * _MARGIN
    supported = max(N_PARENT_LAGS, recording.n_rows // _ROWS_PER_LAG)
    width = int(min(max(needed, _SHORTEST_FILTER), LONGEST_FILTER, max_lag + 1, supported))
    late_start = np.clip(first_clear - _MARGIN, 0, max_lag + 1 - width)
    return Lags(np.where(last_clear < width // 2, 0, late_start), width, _N_OWN_LAGS)


def _join(parts: Sequence[Regressions]) -> Regressions:
    return Regressions(*map(np.concatenate, zip(*parts, strict=True)))


def _takes_differences(taps: Floats) -> bool:
    return abs(taps.sum()) / abs(taps[0]) < _NO_GAIN
