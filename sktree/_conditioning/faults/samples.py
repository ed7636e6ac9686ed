"""Single bad samples: codes for "missing", frozen values and spikes.

`x` is a stretch of one channel, shape (n_times,). NaN marks what is missing, and parts its runs.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from ..._data.runs import SHORT_GAP
from ..._utils.arrays import Bools, Floats, Ints
from ..._utils.indexing import mark, stretches
from ..ranks import MAD_TO_DEVIATION, SortedRows, median

# A code lies beyond a gap that is wide beside the spread of the values next to it.
_NEAREST_SHARE, _LEAST_NEAREST = 0.02, 5
_CODE_GAP = 3
_LEAST_CODE_COUNT = 3  # fewer are as likely to be spikes, and are treated as such
_MOST_CODES = 3  # at either end of the range

_ROUNDING = 4  # units in the last place, by which a line's second difference may miss 0
_HABIT = 0.25  # pauses per move, from which on a channel is one of held values or events
_CHANCE_PAUSE = 1e-7  # how unlikely a pause must be, if values repeat independently
_CLUSTERING = 3  # but they repeat in calm spells, so it must be this many times longer
_SIDE_ROWS, _LIVELY = 16, 0.2  # beside a pause, and how large their bends are beside the usual
_FEW_PAUSES, _LEAST_FROZEN = 0.01, 3  # per move; so few do harm only if they last this long
_LEAST_RESTS = 3  # pauses at one value, which make that a resting value and not a fault

SPIKE_WIDTHS = (1, 2, 8)  # a spike stands out from the samples this far away on both sides
SPIKE = 4.0  # standard deviations of such a difference: about 6 of white noise
# Spikes are a population of their own, whereas a heavy tail thins out gradually. A threshold
# holds if twice as many lie beyond it as just below it, which no tail with a mean achieves.
_THRESHOLD_STEP, _N_THRESHOLDS = 1.45, 8
_BEYOND_PER_BELOW, _LEAST_SPIKES = 2, 3
_MANY_SPIKES = 0.005  # fewer than this share, beyond a heavy tail, are its end and are only tamed
_MOST_SPIKES = 0.08  # share of the samples; more are what the channel is made of
_LOCAL_ROWS, _LOCAL_BLOCKS = 16, 7  # over which the local loudness is a median of medians
_SAME_LOUDNESS = 1.5  # within this factor, the local loudness is only the usual one with noise

_EVENT = 5.0  # standard deviations, by which a channel moves when an event begins
_QUIET_BEFORE = 4  # rows without such a move


def pauses_by_habit(x: Floats) -> bool:
    """Tell whether the channel is made of held values, small counts or rare events."""
    step = np.diff(x)
    repeats = step == 0
    n_pauses = np.count_nonzero(repeats[1:] > repeats[:-1])
    return bool(n_pauses > _HABIT * np.count_nonzero(abs(step) > 0))


def find_codes(x: Floats) -> Bools:
    """Mark a value that recurs far beyond all others, such as -999 or a dropout's 0."""
    ordered = np.sort(x[~np.isnan(x)])
    is_code = np.zeros(len(x), dtype=bool)
    hold = len(x) / (1 + np.count_nonzero(x[1:] != x[:-1]))
    for sign in (1, -1):
        ascending = ordered if sign > 0 else -ordered[::-1]
        n_coded = _count_coded(ascending, hold)
        if n_coded == 0:
            continue
        candidates = sign * x <= ascending[n_coded - 1]
        if 2 * n_coded < len(ordered) or not _is_rest(x, candidates):
            is_code |= candidates
    return is_code


def _count_coded(ascending: Floats, hold: float) -> int:
    """Count the lowest values that are codes, in a channel whose values last `hold` rows."""
    first = np.flatnonzero(np.diff(ascending, prepend=-np.inf))  # of each distinct value
    n_coded = 0
    for n_codes in range(1, min(_MOST_CODES + 1, len(first) - _LEAST_NEAREST)):
        end = first[n_codes]
        count = end - first[n_codes - 1]
        if count < _LEAST_CODE_COUNT:
            break
        by_share = end + int(_NEAREST_SHARE * (len(ascending) - end))
        nearest = max(by_share, first[n_codes + _LEAST_NEAREST])
        gap, spread = ascending[end] - ascending[end - 1], ascending[nearest] - ascending[end]
        # A value that is merely held may be the channel's own extreme, unless it is far off.
        recurs = count > (_LEAST_CODE_COUNT - 1) * hold
        if gap > _CODE_GAP * spread and (recurs or gap > ascending[-1] - ascending[end]):
            n_coded = end
    return n_coded


def _is_rest(x: Floats, usual: Bools) -> bool:
    """Tell whether a channel's usual value is its state between events: 0, or briefly left."""
    start, stop = stretches(~usual & ~np.isnan(x))
    return bool((x[usual] == 0).all() or np.mean(stop - start) <= SHORT_GAP)


def straightness(x: Floats, bend: Floats, precision: float) -> Bools:
    """Mark where the second difference `bend` is 0 but for rounding at a relative `precision`."""
    return abs(bend) <= _ROUNDING * precision * abs(x)


def find_frozen(x: Floats, precision: float, all_repeat: Bools) -> Bools:
    """Mark samples that repeat the one before, or continue a line, for longer than chance would.

    That is what stuck sensors, forward fills and interpolation leave. Where `all_repeat`, the
    network itself may be at rest, so such times are kept.
    """
    step = np.diff(x, prepend=np.nan)
    repeats = step == 0
    bend = np.diff(step, append=np.nan)
    straight = straightness(x, bend, precision)
    # Only rounded values come back after a move. Others never coincide by chance.
    is_rounded = bool(((x[2:] == x[:-2]) & ~repeats[1:-1]).any())

    frozen = np.zeros(len(x), dtype=bool)
    for pattern in (repeats, straight & ~repeats):
        start, stop = stretches(pattern)
        n_moves = int(np.count_nonzero((abs(step) > 0) & ~pattern))
        rate = len(start) / max(n_moves, 1)
        if not 0 < rate <= _HABIT:
            continue
        if is_rounded:
            shortest = _CLUSTERING * np.log(_CHANCE_PAUSE) / np.log(rate)
        else:
            shortest = 1 if rate > _FEW_PAUSES else _LEAST_FROZEN
        is_fault = stop - start >= shortest
        is_fault &= ~_rests(x, start) & _abrupt(bend, straight, start, stop)
        frozen |= mark(len(x), start[is_fault], stop[is_fault])
    return frozen & ~all_repeat


def _abrupt(bend: Floats, straight: Bools, start: Ints, stop: Ints) -> Bools:
    """Mark the pauses that have a lively channel on both sides. A real calm comes gradually."""
    size = abs(bend)
    lively = _LIVELY * median(size[~straight])
    padded = np.pad(size, _SIDE_ROWS + 1, constant_values=np.nan)
    abrupt = np.ones(len(start), dtype=bool)
    for first in (start - 1, stop + _SIDE_ROWS + 2):  # clear of the bend at either end
        side = SortedRows(padded.take(first[:, None] + np.arange(_SIDE_ROWS), mode="clip"))
        abrupt &= (side.median() > lively) | (side.count == 0)
    return abrupt


def _rests(x: Floats, start: Ints) -> Bools:
    """Mark the pauses at the channel's floor or ceiling, if it keeps coming back there."""
    rests = np.zeros(len(start), dtype=bool)
    for limit in (np.nanmin(x), np.nanmax(x)):
        there = x[start] == limit
        rests |= there & (there.sum() >= _LEAST_RESTS)
    return rests


def find_spikes(x: Floats) -> Bools:
    """Mark samples that stand out from both sides, if the channel has no such tail of its own."""
    loudness = _local_loudness(abs(np.diff(x, prepend=np.nan)))
    height = np.zeros(len(x))
    for width in SPIKE_WIDTHS:
        margin = np.full(width, np.nan)
        difference = x[width:] - x[:-width]
        rise = np.concatenate([margin, difference]) / loudness
        fall = np.concatenate([-difference, margin]) / loudness
        deviation = MAD_TO_DEVIATION * median(abs(rise))
        if deviation > 0:
            above, below = np.fmin(rise, fall), -np.fmax(rise, fall)
            height = np.fmax(height, np.fmax(above, below) / deviation)

    tall = np.sort(height[height > SPIKE / _THRESHOLD_STEP])
    thresholds = SPIKE * _THRESHOLD_STEP ** np.arange(_N_THRESHOLDS)
    n_beyond = len(tall) - np.searchsorted(tall, thresholds)
    n_below = -np.diff(n_beyond, prepend=len(tall))
    separate = n_beyond >= _BEYOND_PER_BELOW * n_below + _LEAST_SPIKES
    separate &= n_beyond <= _MOST_SPIKES * len(x)
    separate[1:] &= n_beyond[1:] >= _MANY_SPIKES * len(x)
    return height > (thresholds[separate.argmax()] if separate.any() else np.inf)


def _local_loudness(size: Floats) -> Floats:
    """Return the typical `size` about each time, as a multiple of the usual one."""
    usual = median(size[size > 0])
    blocks = np.pad(size, (0, -len(size) % _LOCAL_ROWS), mode="reflect").reshape(-1, _LOCAL_ROWS)
    of_block = SortedRows(blocks).median() / (usual or 1)
    of_block[of_block == 0] = 1
    local = ndimage.median_filter(of_block, _LOCAL_BLOCKS, mode="mirror")
    local[(local > 1 / _SAME_LOUDNESS) & (local < _SAME_LOUDNESS)] = 1
    in_burst = of_block > 2 * _SAME_LOUDNESS * local
    return np.where(in_burst, of_block, local).repeat(_LOCAL_ROWS)[: len(size)]


def find_onsets(x: Floats) -> Ints:
    """Return the times at which the channel moves abruptly after a quiet spell."""
    size = abs(np.diff(x, prepend=np.nan))
    times = np.flatnonzero(size > _EVENT * MAD_TO_DEVIATION * median(size))
    return times[np.diff(times, prepend=-_QUIET_BEFORE) > _QUIET_BEFORE]
