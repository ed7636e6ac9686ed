"""Examine one span of a few channels: its bad samples, and a summary of the rest in blocks.

A channel that passes a quick glance is not looked at sample by sample.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._data.recording import Recording
from ..._data.runs import Runs
from ..._utils.arrays import Bools, Floats, Ints, to_host, transposed
from ..._utils.indexing import offsets, ranges
from ..baseline import Baseline
from ..ranks import typical_deviation
from .blocks import Blocks
from .events import MOST_ONSETS
from .record import Pieces, Reason
from .samples import (
    find_codes,
    find_frozen,
    find_onsets,
    find_spikes,
    pauses_by_habit,
    straightness,
)
from .twins import sketch

_GLANCE_STRIDE = 7  # what a glance at every so many samples misses is rare, and passes for spikes
_ALL, _LEAST_FOR_ALL = 0.9, 4  # the share of the channels, and their number, that stand for all
_ODD_BEND = 5.0  # standard deviations of second differences, which noise passes once in 2 million
_SAMPLED_BENDS = 1024  # enough for their median


@dataclass
class Span:
    """What one job found. The dictionaries have entries only for the channels looked at closely.

    Of those, the `pausing` ones hold their values by habit, and the `still` ones never move.
    """

    blocks: Blocks
    reasons: dict[int, Pieces] = field(default_factory=dict)
    onsets: dict[int, Ints] = field(default_factory=dict)
    sketches: dict[int, Floats] = field(default_factory=dict)
    pausing: set[int] = field(default_factory=set)
    still: set[int] = field(default_factory=set)

    def freeze(self, channel: int) -> None:
        """Set all of one channel aside as frozen."""
        frozen = np.array([Reason.FROZEN], dtype=np.int8)
        self.reasons[channel] = Pieces(self.blocks.origin[:1], frozen)
        self.blocks.count[channel], self.blocks.loudness[channel] = 0, np.nan


class _Layout(NamedTuple):
    """Runs laid out in whole blocks, with at least one empty place after each.

    `places` has each row's place, and `rows` and `times` each place's row in the input and its
    time. An empty place has those of the row that would follow the run.
    """

    places: Ints | slice
    rows: Ints
    times: Ints
    trials: Ints

    @classmethod
    def of(cls, runs: Runs, block_rows: int) -> _Layout:
        room = (runs.length // block_rows + 1) * block_rows
        places = slice(runs.n_rows) if len(room) == 1 else ranges(offsets(room), runs.length)
        offset = np.minimum(ranges(0, room), runs.length.repeat(room))
        rows, times = runs.origin.repeat(room) + offset, runs.time.repeat(room) + offset
        return cls(places, rows, times, runs.trial.repeat(room))

    def lay_out(self, samples: Floats) -> Floats:
        """Turn (n_rows, n_channels) into (n_channels, n_places), with NaN in the empty ones."""
        x = np.empty((samples.shape[1], len(self.rows)))
        if isinstance(self.places, slice):
            transposed(samples, out=x[:, self.places])
            x[:, self.places.stop :] = np.nan
        else:
            x.fill(np.nan)
            x[:, self.places] = transposed(samples)
        return x


def examine_span(span: Recording, baseline: Baseline, block_rows: int) -> Span:
    """Find a span's bad samples, and summarize the rest."""
    layout = _Layout.of(span.runs, block_rows)
    x = layout.lay_out(to_host(span.samples()))
    baseline.rescale(x)

    # Codes and frozen values show in the values as recorded, and spikes in what a baseline leaves.
    reasons = set_aside_false_values(x, span.precision)
    pausing = {channel for channel in reasons if pauses_by_habit(x[channel])}
    still = {channel for channel in reasons if not (abs(np.diff(x[channel])) > 0).any()}
    baseline.remove(x, layout.rows, layout.times)

    blocks, jumpy = _summarize(x, layout, block_rows)
    onsets, sketches = {}, {}
    for channel in np.flatnonzero(jumpy).tolist():
        onsets[channel] = layout.rows[find_onsets(x[channel])[:MOST_ONSETS]]
        sketches[channel] = sketch(x[channel], layout.rows)
        if channel not in pausing:
            spikes = find_spikes(x[channel])
            x[channel, spikes] = np.nan
            reasons.setdefault(channel, np.zeros(x.shape[1], dtype=np.int8))[spikes] = Reason.SPIKE
    if any((why == Reason.SPIKE).any() for why in reasons.values()):
        blocks, _ = _summarize(x, layout, block_rows)

    pieces = {channel: Pieces.of(layout.rows, why) for channel, why in reasons.items() if why.any()}
    return Span(blocks, pieces, onsets, sketches, pausing, still)


def set_aside_false_values(x: Floats, precision: float) -> dict[int, Ints]:
    """Make codes and frozen values missing in `x`, shape (n_channels, n_times), in place.

    Returns the `Reason` or 0 at each time, for the channels that were looked at closely.
    """
    suspects = np.flatnonzero(_may_be_false(x, precision))
    all_repeat = np.zeros(x.shape[1], dtype=bool)
    if len(suspects) >= max(_ALL * len(x), _LEAST_FOR_ALL):
        all_repeat[1:] = np.mean(x[:, 1:] == x[:, :-1], axis=0) >= _ALL
    reasons = {}
    for channel in suspects.tolist():
        why = reasons[channel] = np.zeros(x.shape[1], dtype=np.int8)
        why[find_codes(x[channel])] = Reason.CODE
        x[channel, why > 0] = np.nan
        why[find_frozen(x[channel], precision, all_repeat)] = Reason.FROZEN
        x[channel, why > 0] = np.nan
    return reasons


def _may_be_false(x: Floats, precision: float) -> Bools:
    """Tell which channels repeat a value, or an extreme, or run straight anywhere."""
    if x.shape[1] < _GLANCE_STRIDE:
        return np.zeros(len(x), dtype=bool)
    before, at, after = (x[:, k : x.shape[1] - 2 + k : _GLANCE_STRIDE].copy() for k in range(3))
    suspect = (straightness(at, before + after - 2 * at, precision) | (at == before)).any(axis=1)
    for extreme in (np.fmin, np.fmax):
        places = np.flatnonzero(x == extreme.reduce(x, axis=1)[:, None])
        suspect |= np.bincount(places // x.shape[1], minlength=len(x)) > 1
    return suspect


def _summarize(x: Floats, layout: _Layout, block_rows: int) -> tuple[Blocks, Bools]:
    """Return the blocks of `x`, shape (n_channels, n_places), and which channels jump."""
    flat = x.reshape(-1)  # each row ends in an empty place, so none reaches into the next
    step, bend = np.diff(flat), np.empty_like(flat)
    np.subtract(step[1:], step[:-1], out=bend[1:-1])
    bend[0] = bend[-1] = np.nan
    bend *= bend
    squares = bend.reshape(x.shape)
    sampled = np.sqrt(squares[:, :: 1 + 2 * (x.shape[1] // _SAMPLED_BENDS // 2)])
    jumpy = np.fmax.reduce(squares, axis=1) > (_ODD_BEND * typical_deviation(sampled)) ** 2

    count, level = _block_means(flat.reshape(-1, block_rows))
    n_bends, power = _block_means(bend.reshape(-1, block_rows))
    with np.errstate(divide="ignore"):
        loudness = np.where(2 * n_bends >= block_rows, np.log(power) / 2, np.nan)
    summaries = (part.reshape(len(x), -1) for part in (count, level, loudness))
    return Blocks(layout.rows[::block_rows], layout.trials[::block_rows], *summaries), jumpy


def _block_means(blocks: Floats) -> tuple[Floats, Floats]:
    """Count and average what is not NaN in each row."""
    ones = np.ones(blocks.shape[1])
    total, count = blocks @ ones, np.full(len(blocks), float(len(ones)))
    partial = np.flatnonzero(np.isnan(total))
    values = blocks[partial]
    known = ~np.isnan(values)
    total[partial], count[partial] = np.where(known, values, 0) @ ones, known @ ones
    return count, total / np.maximum(count, 1)
