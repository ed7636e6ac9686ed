"""Tell real events from faults: a real one is passed on to another channel, a little later."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from ..._utils.arrays import Bools, Ints

MOST_ONSETS = 128  # of each channel, which is plenty to see a pattern
_LONGEST_LAG = 32
_LEAST_MATCHES = 4
_CHANCE = 1e-6  # of as many matches, given those at other lags
_MATCHED_SHARE = 0.1  # of either channel's events; chance matches a few percent


def passed_on(onsets: Sequence[Ints], never_faulty: Bools) -> Bools:
    """Tell which channels have events that lead or follow another's at a fixed lag.

    `onsets` holds the rows at which each channel's events begin. An artefact hits its channels
    at once, so lag 0 counts only with a channel whose events are `never_faulty`.
    """
    n_onsets = np.array([len(rows) for rows in onsets])
    real = np.zeros(len(onsets), dtype=bool)
    if np.count_nonzero(n_onsets >= _LEAST_MATCHES) < 2:
        return real
    channel, rows = np.repeat(np.arange(len(onsets)), n_onsets), np.concatenate(onsets)
    distinct_rows = np.unique(rows)

    def events(lag: int) -> csr_array:
        """Return 1 where a channel has an event `lag` rows after each of the distinct rows."""
        place = np.searchsorted(distinct_rows, rows - lag)
        hit = distinct_rows[place] == rows - lag
        shape = (len(onsets), len(distinct_rows))
        return csr_array((np.ones(hit.sum()), (channel[hit], place[hit])), shape=shape)

    leaders = events(0)
    by_lag = [leaders @ events(lag).T for lag in range(_LONGEST_LAG + 1)]
    at_any_lag = sum(by_lag[1:], by_lag[0])
    for matches in map(csr_array.tocoo, by_lag):
        first, second = matches.coords
        needed = _MATCHED_SHARE * np.maximum(n_onsets[first], n_onsets[second])
        often = (matches.data >= np.maximum(needed, _LEAST_MATCHES)) & (first != second)
        if not often.any():
            continue
        first, second, n_matches = first[often], second[often], matches.data[often]
        by_chance = (at_any_lag[first, second] - n_matches) / _LONGEST_LAG  # as within a burst
        stands_out = special.pdtrc(n_matches - 1, by_chance) < _CHANCE
        is_later = n_matches > 2 * by_lag[0][first, second]
        counts = stands_out & (is_later | never_faulty[first] | never_faulty[second])
        real[first[counts]] = real[second[counts]] = True
    return real
