"""Learn a robust conditioner from an excerpt of the recording."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.recording import Recording
from .._data.survey import Survey
from .._utils.arrays import BLOCK, Floats, Ints
from .._utils.indexing import slices, spread
from .._utils.workers import Reading, Workers
from .conditioner import LEAST_PANEL, Conditioner, Mender, RobustConditioner
from .diagnosis import diagnose
from .filters import shorten
from .learner import Learned, Learner
from .whitening import Whitening

_EXCERPT_ROWS = 4096  # over a hundred for each tap
_EXCERPT_STRETCHES = 8
_STRETCH_ROWS = _EXCERPT_ROWS // _EXCERPT_STRETCHES
_LEAST_SEEN = _EXCERPT_ROWS // 16  # rows of a channel, below which the excerpt has missed it
_POOLED_CHANNELS = 64  # enough to stand for the mean spectrum of any number


class _Panel(NamedTuple):
    """A few channels, and the rows to learn them from."""

    rows: Recording
    channels: Ints


def learn_conditioners(
    recording: Recording,
    survey: Survey,
    whitenings: Sequence[Whitening],
    workers: Workers,
    *,
    pooled: bool = False,
) -> list[RobustConditioner]:
    """Learn one conditioner for each kind of whitening, from one reading of an excerpt.

    If `pooled`, all channels get the same filter.
    """
    mender = _learn_mender(recording, survey, workers)
    recording = mender.apply(recording)
    excerpt = recording.excerpt(_EXCERPT_ROWS, _EXCERPT_STRETCHES)
    common_filter = _pooled_filter(excerpt, workers) if pooled else None
    totals = [Learned.empty(recording.n_columns, recording.n_confounders) for _ in whitenings]
    channels, confounders = np.split(np.arange(recording.n_columns), [recording.n_channels])

    def learn(panels: list[_Panel], kinds: Sequence[Whitening], into: list[Learned]) -> None:
        views = [panel.rows.select(panel.channels) for panel in panels]
        jobs = [Reading(_learn_panel, view, kinds, common_filter) for view in views]
        for panel, parts in zip(panels, workers.run(jobs, "Conditioning"), strict=True):
            for total, part in zip(into, parts, strict=True):
                total.put(np.concatenate([panel.channels, confounders]), part)

    width = max(LEAST_PANEL, BLOCK // excerpt.n_rows)
    panels = [_Panel(excerpt, channels[part]) for part in slices(len(channels), width)]
    learn(panels, whitenings, totals)
    if recording.n_rows > _EXCERPT_ROWS:
        for whitening, total in zip(whitenings, totals, strict=True):
            missed = np.flatnonzero(total.n_seen[channels] < _LEAST_SEEN)
            learn(_from_their_starts(recording, survey, missed), [whitening], [total])

    return [
        RobustConditioner(
            scale=mender.scale,
            center=mender.center,
            repairs=mender.repairs,
            taps=total.taps,
            seed=recording.columns,
            floor=total.floor,
            shredded=total.shredded,
            fills=np.full(recording.n_columns, None),
            filters=shorten(total.filters),
            level=total.level,
            median=total.median,
            bound=total.bound,
            observed=total.observed if recording.gappy else np.ones_like(total.observed),
            lively=total.lively,
        )
        for total in totals
    ]


def _learn_mender(recording: Recording, survey: Survey, workers: Workers) -> Mender:
    centering = Conditioner.of(survey, recording.columns)
    repairs = diagnose(recording, centering.scale, centering.center, workers)
    center, faults = centering.center.copy(), repairs.findings.faults
    for column in np.flatnonzero(faults):  # sound new data continue at the last level
        center[column] = faults[column].levels.value[-1]
    return Mender(centering.scale, center, repairs)


def _from_their_starts(recording: Recording, survey: Survey, channels: Ints) -> list[_Panel]:
    """Group channels by where they are first observed, each group with the rows from there on."""
    first_rows = survey.first_seen[recording.columns[channels]] // _STRETCH_ROWS * _STRETCH_ROWS
    panels = []
    for row in np.unique(first_rows):
        runs = recording.runs.cover(slice(row, row + _EXCERPT_ROWS))
        panels.append(_Panel(recording.during(runs), channels[first_rows == row]))
    return panels


def _pooled_filter(excerpt: Recording, workers: Workers) -> Floats:
    """Return one filter for all channels, shape (1, MAX_ORDER + 1)."""
    view = excerpt.select(spread(excerpt.n_channels, _POOLED_CHANNELS))
    (learned,) = workers.run([Reading(_learn_pooled, view)], "Conditioning")
    return learned.filters[:1]


def _learn_pooled(excerpt: Recording) -> Learned:
    return Learner(excerpt, pooled=True).learn("full")


def _learn_panel(
    excerpt: Recording, whitenings: Sequence[Whitening], common_filter: Floats | None
) -> list[Learned]:
    learner = Learner(excerpt, common_filter=common_filter)
    return [learner.learn(whitening) for whitening in whitenings]
