"""One pass that finds the faults of every column."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._data.recording import Recording
from ..._data.runs import Runs
from ..._utils.arrays import BLOCK, Floats, Ints
from ..._utils.indexing import ceil_div, slices
from ..._utils.workers import Reading, Workers
from ..baseline import Baseline
from .blocks import Blocks, judge, piece_means
from .events import MOST_ONSETS, passed_on
from .findings import Findings
from .loudness import Curve
from .record import Faults, Pieces, Reason
from .spans import Span, examine_span
from .twins import SKETCH_SIZE, have_twins

_BLOCK_ROWS = 16  # short enough to place a burst, and long enough to have a loudness
_MOST_BLOCKS = 2**14  # beyond this many, blocks grow, so that their summaries stay small
_SPAN_ROWS = 2**13  # single samples are judged against this many around them
_PANEL = BLOCK // _SPAN_ROWS  # channels, at least
_ENOUGH_JOBS, _MOST_SPANS_PER_JOB = 16, 16  # on a cluster, a job costs more than a span does
_LEAST_ROWS = 64  # in fewer, no habit shows


class _Column(NamedTuple):
    """One column's findings: all its faults, and those that no event could be mistaken for."""

    faults: Faults | None
    sure_faults: Faults | None
    gain: Curve | None
    usual: float
    pauses: bool
    onsets: Ints
    sketch: Floats


class _Panel(NamedTuple):
    """A few columns' findings, and the loudness that they share."""

    columns: list[_Column]
    shared: Curve


def find_faults(recording: Recording, baseline: Baseline, workers: Workers) -> Findings:
    """Scan a recording that has no transform, as it is once its `baseline` is removed."""
    n_columns = recording.n_columns
    if recording.n_rows < _LEAST_ROWS:
        return Findings.of_nothing(n_columns)
    block_rows = max(_BLOCK_ROWS, ceil_div(recording.n_rows, _MOST_BLOCKS))
    chunks = _in_chunks(recording.runs, span_rows=max(_SPAN_ROWS, _BLOCK_ROWS * block_rows))
    groups = []
    for panel in slices(n_columns, max(_PANEL, BLOCK // recording.n_rows)):
        view, of_panel = recording.of_columns(panel), baseline.select(np.r_[panel])
        groups.append(
            [
                Reading(_examine, view.during(runs), spans, of_panel, block_rows)
                for runs, spans in chunks
            ]
        )
    panels = list(workers.totals(groups, "Faults", _conclude))
    columns = [column for panel in panels for column in panel.columns]

    findings = Findings.of_nothing(n_columns)
    pauses = np.array([column.pauses for column in columns])
    real_events = passed_on([column.onsets for column in columns], never_faulty=pauses)
    real_events |= have_twins(np.array([column.sketch for column in columns]))
    for number, (column, real) in enumerate(zip(columns, real_events, strict=True)):
        findings.faults[number] = column.sure_faults if real else column.faults
        findings.gains[number] = None if real else column.gain
        findings.usual[number] = column.usual
    shared = np.mean([panel.shared.values for panel in panels], axis=0)
    return replace(findings, shared=Curve(panels[0].shared.rows, shared) if shared.any() else None)


def _in_chunks(runs: Runs, span_rows: int) -> list[tuple[Runs, list[slice]]]:
    """Return each job's rows and its spans within them. The spans don't depend on the jobs."""
    spans = slices(runs.n_rows, span_rows)
    per_job = min(ceil_div(len(spans), _ENOUGH_JOBS), _MOST_SPANS_PER_JOB)
    chunks = []
    for job in slices(len(spans), per_job):
        start, stop = spans[job][0].start, spans[job][-1].stop
        within = [slice(span.start - start, span.stop - start) for span in spans[job]]
        chunks.append((runs.cover(slice(start, stop)), within))
    return chunks


def _examine(
    chunk: Recording, spans: list[slice], baseline: Baseline, block_rows: int
) -> list[Span]:
    """Return a list, so that adding the chunks up collects their spans."""
    views = (chunk.during(chunk.runs.cover(span)) for span in spans)
    return [examine_span(view, baseline, block_rows) for view in views]


def _conclude(spans: list[Span]) -> _Panel:
    """Judge a panel's blocks over the whole recording, and gather each column's findings."""
    n_channels = len(spans[0].blocks.level)
    n_pausing = np.bincount([c for span in spans for c in span.pausing], minlength=n_channels)
    n_still = np.bincount([c for span in spans for c in span.still], minlength=n_channels)
    pauses = 2 * n_pausing > len(spans) - n_still
    for span in spans:
        for channel in span.still:
            if not pauses[channel] and n_still[channel] < len(spans):
                span.freeze(channel)

    blocks = Blocks.join([span.blocks for span in spans])
    verdict = judge(blocks, eligible=~pauses)
    middles = blocks.origin + np.diff(blocks.origin, append=blocks.origin[-1] + 1) / 2
    n_bad_blocks = np.count_nonzero(verdict.reasons, axis=1)

    def column(channel: int) -> _Column:
        faults = sure_faults = None
        if n_bad_blocks[channel] or any(channel in span.reasons for span in spans):
            of_blocks = Pieces.of(blocks.origin, verdict.reasons[channel])
            reasons = _join_reasons(spans, channel).overlaid(of_blocks)
            faults = Faults(reasons, Pieces.of(blocks.origin, verdict.levels[channel]))
            sure_faults = _without_events(reasons, blocks, channel)
        jumpy = [span for span in spans if channel in span.onsets]
        onsets = [np.empty(0, dtype=np.intp), *(span.onsets[channel] for span in jumpy)]
        sketches = [np.zeros((2, SKETCH_SIZE)), *(span.sketches[channel] for span in jumpy)]
        return _Column(
            faults,
            sure_faults,
            gain=Curve(middles, verdict.own[channel]) if channel in verdict.own else None,
            usual=verdict.usual[channel],
            pauses=pauses[channel],
            onsets=np.concatenate(onsets)[:MOST_ONSETS],
            sketch=reduce(np.add, sketches),
        )

    return _Panel(
        [column(channel) for channel in range(n_channels)], Curve(middles, verdict.shared)
    )


def _join_reasons(spans: list[Span], channel: int) -> Pieces:
    nothing = np.zeros(1, dtype=np.int8)
    parts = [span.reasons.get(channel) or Pieces(span.blocks.origin[:1], nothing) for span in spans]
    start = np.concatenate([part.start for part in parts])
    return Pieces.of(start, np.concatenate([part.value for part in parts]))


def _without_events(reasons: Pieces, blocks: Blocks, channel: int) -> Faults | None:
    """Keep only the codes and frozen values."""
    sure = reasons.value * (reasons.value <= Reason.FROZEN)
    if not sure.any():
        return None
    levels = piece_means(blocks.level[channel], blocks.count[channel], blocks.trial)
    return Faults(Pieces.of(reasons.start, sure), Pieces.of(blocks.origin, levels))
