"""Bad stretches: bursts of noise, dead spells, bumps and steps.

They are found from each channel's level and loudness in blocks of a few rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from ..._utils.arrays import CACHED, Bools, Floats, Ints
from ..._utils.indexing import mark, slices, stretches
from ..ranks import MAD_TO_DEVIATION, SortedRows, median, typical_deviation
from .loudness import (
    SLOW_BLOCKS,
    own_loudness,
    quiet_spread,
    running_median,
    shared_gain,
    shared_loudness,
)
from .record import Reason

_LEAST_BLOCKS = 16  # with fewer, nothing is known of a channel's habits
_SAMPLED_BLOCKS, _GLANCED_BLOCKS = 512, 48  # enough for a median, and for a rough one

_BURST = np.log(2.8)  # the least that a burst is louder by; white noise stays under 2.2
_BURST_SPREADS = 4.5  # and in a channel whose loudness varies anyway, this many of its spreads
_DEAD = np.log(20)  # how much quieter a sensor is that only rounds, or a smooth interpolation
_STEADY = 0.5  # the spread of log loudness is 0.25 for white noise, and about 1 for rivers
_UNEVEN = np.log(1.6)  # over a few blocks; white noise stays within it, and a gain change doesn't

# Levels are compared in standard deviations. A stretch that is clear somewhere extends as far
# as it is suspicious.
_CHANCE = 5e-5  # that a clean channel has a clear block: 5.1 standard deviations among 256
_SUSPICIOUS = 2.5
_MEDIAN_EFFICIENCY = 0.37  # a deviation from a median is as noisy as one from this share of values
_STEP_SCALES = (1, 12)  # blocks on each side: for sharp changes, and for faint lasting ones
_SHORTEST_LEVEL = 12  # blocks; a level that lasts less is the top of a bump
_STATIONARY = 1.6  # a level that wanders more than this many of its moves has no home to leave
_SAME_LEVEL = 4  # standard errors
_MOST_SET_ASIDE = 0.5  # what a channel does half the time is no fault

# An artefact that several channels show clearly is looked for again in the others.
_LEAST_WITNESSES, _WITNESS_SHARE = 3, 0.1
_SHARED_TRACE = 1.2  # the median deviation during it; 0.67 is chance


@dataclass(frozen=True)
class Blocks:
    """Summaries of some channels, in blocks that each lie within one run.

    Attributes
    ----------
    origin, trial : ndarray of shape (n_blocks,)
        Each block's first row in the input, and its trial.
    count, level : ndarray of shape (n_channels, n_blocks)
        The number of good samples, and their mean.
    loudness : ndarray of shape (n_channels, n_blocks)
        The logarithm of their second differences' root mean square. NaN if there are too few.
    """

    origin: Ints
    trial: Ints
    count: Floats
    level: Floats
    loudness: Floats

    @classmethod
    def join(cls, parts: list[Blocks]) -> Blocks:
        """Lay the blocks of the same channels end to end."""
        by_field = zip(*[vars(part).values() for part in parts], strict=True)
        return cls(*[np.concatenate(arrays, axis=-1) for arrays in by_field])

    def full(self) -> Bools:
        """Mark the blocks with enough samples for their level to compare with the others'."""
        usual = np.vecdot(self.count, self.count) / np.maximum(self.count.sum(axis=1), 1)
        return 3 * self.count > 2 * usual[:, None]


class Verdict(NamedTuple):
    """What the blocks of some channels show. Loudness is a logarithm.

    Attributes
    ----------
    reasons, levels : ndarray of shape (n_channels, n_blocks)
        Each block's `Reason` or 0, and the level to subtract.
    usual : ndarray of shape (n_channels,)
        The usual loudness, or NaN if it is not known.
    shared : ndarray of shape (n_blocks,)
        By how much most channels are louder than usual.
    own : dict
        By how much more a channel is, for those that need a gain of their own.
    """

    reasons: Ints
    levels: Floats
    usual: Floats
    shared: Floats
    own: dict[int, Floats]


def judge(blocks: Blocks, eligible: Bools) -> Verdict:
    """Find the bad stretches and the changing gains of the `eligible` channels."""
    n_channels, n_blocks = blocks.level.shape
    reasons = np.zeros((n_channels, n_blocks), dtype=np.int8)
    levels = piece_means(blocks.level, blocks.count, blocks.trial)
    if n_blocks < _LEAST_BLOCKS:
        return Verdict(reasons, levels, np.full(n_channels, np.nan), np.zeros(n_blocks), {})

    sample = _sampled(blocks.loudness).astype(np.float32)
    alive = SortedRows(sample, sample > -np.inf)
    eligible = eligible & (alive.count >= _LEAST_BLOCKS)
    usual = np.where(eligible, alive.median().astype(float), np.nan)
    loudness, full = blocks.loudness - usual[:, None], blocks.full()
    uneven, off_level = np.empty((2, n_channels), dtype=bool)
    for few in slices(n_channels, CACHED // n_blocks):
        uneven[few] = _looks_uneven(loudness[few])
        off_level[few] = _looks_off_level(
            np.where(full[few], blocks.level[few] - levels[few], np.nan)
        )
    shared = shared_loudness(loudness[eligible]) if uneven.any() else np.zeros(n_blocks)

    loudness -= shared
    uneven |= shared.any()
    gain = shared_gain(shared)
    full &= gain == shared  # in a quieter spell, a level's noise is on another scale

    def channel(number: int) -> _Channel:
        level, count = blocks.level[number], blocks.count[number]
        return _Channel(level, loudness[number], count, full[number], blocks.trial, gain)

    suspects = np.flatnonzero(eligible & (uneven | off_level)).tolist()
    channels = {number: channel(number) for number in suspects}
    for number, suspect in channels.items():
        reasons[number] = suspect.examine()
    n_witnesses = np.count_nonzero(reasons >= Reason.BURST, axis=0)
    artefacts = n_witnesses >= max(_LEAST_WITNESSES, _WITNESS_SHARE * n_channels)
    for number in np.flatnonzero(eligible).tolist() if artefacts.any() else ():
        channels[number] = channels.get(number) or channel(number)
        channels[number].look_again(artefacts)
    for number, examined in channels.items():
        if examined.reasons.any():
            reasons[number], levels[number] = examined.reasons, examined.levels()

    own = {}
    for number in np.flatnonzero(eligible & uneven).tolist():
        kept = (reasons[number] == 0) & (loudness[number] > -np.inf)
        if (departure := own_loudness(np.where(kept, loudness[number], np.nan))) is not None:
            own[number] = departure
    return Verdict(reasons, levels, usual, gain, own)


def _sampled(values: Floats, least: int = _SAMPLED_BLOCKS) -> Floats:
    return values[:, :: max(1, values.shape[1] // least)]


def _looks_uneven(loudness: Floats) -> Bools:
    """Tell quickly which channels may have bursts, dead spells or a change of gain."""
    extreme = np.fmax.reduce(loudness, axis=1) > _BURST
    extreme |= np.fmin.reduce(loudness, axis=1) < -_DEAD
    known = np.where(np.isfinite(loudness), loudness, 0)
    lasting = ndimage.uniform_filter1d(known, SLOW_BLOCKS // 2)
    return extreme | (np.ptp(lasting, axis=1) > _UNEVEN)


def _looks_off_level(level: Floats) -> Bools:
    """Tell quickly which channels may have steps or bumps."""
    home = SortedRows(_sampled(level, _GLANCED_BLOCKS)).median()[:, None]
    odd = np.zeros(len(level), dtype=bool)
    for scale, deviation in [(1, level - home), *((n, _changes(level, n)) for n in _STEP_SCALES)]:
        size = abs(deviation)
        typical = typical_deviation(_sampled(size))
        odd |= np.fmax.reduce(size, axis=1) > _clear(size.shape[1] / np.sqrt(scale)) * typical
    return odd


class _Channel:
    """One channel's blocks under examination. Its `loudness` is 0 where it is as usual."""

    def __init__(
        self,
        level: Floats,
        loudness: Floats,
        count: Floats,
        full: Bools,
        trial: Ints,
        shared_gain: Floats,
    ) -> None:
        self._full, self._shared_gain = full, shared_gain
        self._level, self._loudness, self._count, self._trial = level, loudness, count, trial
        self.reasons = np.zeros(len(level), dtype=np.int8)
        self._new_level = np.zeros(len(level), dtype=bool)  # where one may begin
        self._slow = running_median(np.where(loudness > -_DEAD, loudness, np.nan), SLOW_BLOCKS)
        self._spread = quiet_spread(np.where(loudness > -_DEAD, loudness - self._slow, np.nan))

    def examine(self) -> Ints:
        """Set the bad blocks of a steady channel aside, and return `reasons`."""
        if self._spread > _STEADY:
            return self.reasons
        threshold = max(_BURST, _BURST_SPREADS * self._spread)
        excess = self._loudness - self._slow
        self._set_aside(_spreading(excess > threshold, excess > threshold / 2), Reason.BURST)
        # Blocks that don't move at all were judged sample by sample, and kept for a reason.
        dead = (self._loudness < -_DEAD) & (self._loudness > -np.inf)
        self._set_aside(_widen(_spreading(dead, dead)), Reason.FROZEN)

        by_loudness = self.reasons.copy()
        sharp, faint = _STEP_SCALES
        self._find_steps(sharp)
        self._find_bumps()
        self._find_steps(faint)
        if not self._stays_home():  # then its moves are its own, and whitening takes differences
            self.reasons, self._new_level[:] = by_loudness, False
        return self.reasons

    def look_again(self, shared: Bools) -> None:
        """Set aside the `shared` blocks too, if this channel has a trace of their artefact."""
        open_blocks = shared & (self.reasons == 0)
        if self._spread > _STEADY or not open_blocks.any():
            return
        residual, excess = self._residual(), self._loudness - self._slow
        for size in (abs(residual - median(residual[~shared])), excess - median(excess[~shared])):
            typical = MAD_TO_DEVIATION * median(abs(size[~shared]))
            n_blocks = np.count_nonzero(open_blocks)
            if median(size[open_blocks]) > typical * (_SHARED_TRACE + 2 / np.sqrt(n_blocks)):
                self._set_aside(shared, Reason.BURST)

    def levels(self) -> Floats:
        """Return the level about each block. Neighbouring pieces that agree share one."""
        weight = self._count * (self.reasons == 0)
        piece = np.cumsum(self._new_level | (np.diff(self._trial, prepend=-1) != 0)) - 1
        levels = piece_means(self._level, weight, piece)
        if not self._new_level.any():
            return levels

        kept = weight > 0
        deviation = MAD_TO_DEVIATION * median(abs(self._level - levels)[kept])
        n_blocks, first = np.bincount(piece, kept), np.flatnonzero(np.diff(piece, prepend=-1))
        group, last = np.arange(len(first)), None
        for number in np.flatnonzero(n_blocks):
            if last is not None and self._trial[first[last]] == self._trial[first[number]]:
                error = deviation * np.sqrt(1 / n_blocks[last] + 1 / n_blocks[number])
                if abs(levels[first[number]] - levels[first[last]]) < _SAME_LEVEL * error:
                    group[last : number + 1] = group[last]
            last = number
        return piece_means(self._level, weight, group[piece])

    def _residual(self) -> Floats:
        """Return each kept block's distance from its level, in units of the slow loudness."""
        kept = self._full & (self.reasons == 0)
        return np.where(kept, self._level - self.levels(), np.nan) / self._gain()

    def _gain(self) -> Floats:
        return np.exp(self._slow + self._shared_gain)

    def _stays_home(self) -> bool:
        residual = self._residual()
        return median(abs(residual - median(residual))) < _STATIONARY * median(
            abs(np.diff(residual))
        )

    def _find_steps(self, scale: int) -> None:
        """Mark where the level changes. It may also have changed across what is set aside."""
        kept = np.flatnonzero(self._full & (self.reasons == 0))
        if len(kept) < _LEAST_BLOCKS * np.sqrt(scale):
            return
        gain = ndimage.maximum_filter1d(self._gain(), 3)
        level = _without_lone_blocks((self._level - self.levels())[kept], gain[kept])
        change = _changes(level, scale) / gain[kept]
        size = _standardized(change)
        start, stop = stretches(
            _spreading(size > _clear(len(kept) / np.sqrt(scale)), size > _SUSPICIOUS)
        )
        if scale > 1:  # then the change shows far and wide, but is where it peaks
            start = np.array(
                [a + size[a:b].argmax() for a, b in zip(start, stop, strict=True)], int
            )
            stop = start + 1
        first, last = kept[np.maximum(start - 1, 0)], kept[np.minimum(stop, len(kept) - 1)]
        changing = mark(len(self._level), first, last + 1)

        start, stop = stretches(~changing)
        brief = (stop - start < _SHORTEST_LEVEL) & changing.any()
        changing |= mark(len(changing), start[brief], stop[brief])
        if self._set_aside(changing, Reason.STEP):
            self._new_level[stretches(changing)[0]] = True

    def _find_bumps(self) -> None:
        """Mark where a level that is otherwise at home leaves it."""
        if self._stays_home():
            size = _standardized(self._residual())
            self._set_aside(
                _widen(_spreading(size > _clear(len(size)), size > _SUSPICIOUS)), Reason.BURST
            )

    def _set_aside(self, bad: Bools, reason: Reason) -> bool:
        if np.mean(bad | (self.reasons > 0)) > _MOST_SET_ASIDE:
            return False
        self.reasons[bad & (self.reasons == 0)] = reason
        return True


def piece_means(level: Floats, weight: Floats, piece: Ints) -> Floats:
    """Replace each level by the weighted mean of its piece, along the last axis."""
    starts_piece = np.diff(piece, prepend=-1) != 0
    first = np.flatnonzero(starts_piece)
    total = np.add.reduceat(level * weight, first, axis=-1)
    mean = total / np.maximum(np.add.reduceat(weight, first, axis=-1), 1)
    return mean.repeat(np.diff(first, append=len(piece)), axis=-1)


def _changes(level: Floats, scale: int) -> Floats:
    """Return the mean of `scale` blocks after each less that of those before, less any drift."""
    window = np.where(np.isnan(level), 0, level)
    if scale == 1:
        window = window[..., 1:]
    else:
        total = np.cumsum(window, axis=-1)
        window = total[..., scale:] - total[..., :-scale]
    change = np.full(level.shape, np.nan)
    change[..., scale + 1 : -scale] = window[..., scale + 1 :] - window[..., : -scale - 1]
    return change


def _without_lone_blocks(level: Floats, gain: Floats) -> Floats:
    """Flatten the blocks that stand out from both neighbours. One spike is not two steps."""
    smooth = ndimage.median_filter(level, 3, mode="mirror")
    typical = MAD_TO_DEVIATION * median(abs(np.diff(level)) / gain[1:])
    return np.where(abs(level - smooth) > _clear(len(level)) * typical * gain, smooth, level)


def _clear(n_values: float) -> float:
    """Return the standard deviations that are clear, if those come from this many values."""
    return -float(special.stdtrit(max(_MEDIAN_EFFICIENCY * n_values, 1), _CHANCE / n_values))


def _standardized(values: Floats) -> Floats:
    """Return distances from the median in standard deviations of the values that are not odd."""
    size = abs(values - median(values))
    deviation = MAD_TO_DEVIATION * median(size)
    deviation = MAD_TO_DEVIATION * median(size[size <= _clear(len(size)) * deviation])
    return size / (deviation or np.inf)


def _spreading(clear: Bools, suspicious: Bools) -> Bools:
    """Mark the suspicious stretches that are clear somewhere, and last.

    One odd block is only one odd sample, which is a spike or else the channel's own.
    """
    if not clear.any():
        return clear
    lasting = ndimage.binary_opening(suspicious, np.ones(2))
    return ndimage.binary_propagation(clear & lasting, mask=lasting)


def _widen(mask: Bools) -> Bools:
    return ndimage.maximum_filter1d(mask, 3)
