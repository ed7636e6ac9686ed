"""One pass that finds the faults of every column."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..._data.recording import Recording
from ..._data.runs import Runs
from ..._utils.arrays import BLOCK, Bools, Floats, Ints
from ..._utils.indexing import ceil_div, slices
from ..._utils.workers import Reading, Workers
from ..baseline import Baseline
from .blocks import Blocks, judge, piece_means
from .events import MOST_ONSETS, passed_on
from .findings import Findings
from .loudness import Curve
from .record import Faults, Pieces, Reason
from .spans import Span, examine_span
from .twins import have_twins

_BLOCK_ROWS = 16  # short enough to place a burst, and long enough to have a loudness
_MOST_BLOCKS = 2**14  # beyond this many, blocks grow, so that their summaries stay small
_SPAN_ROWS = 2**13  # single samples are judged against this many around them
_PANEL = BLOCK // _SPAN_ROWS  # channels, at least
_ENOUGH_JOBS, _MOST_SPANS_PER_JOB = 16, 16  # on a cluster, a job costs more than a span does
_MOST_COMPARED = 2**12  # columns whose jumps are all held against each other
_LEAST_ROWS = 64  # in fewer, no habit shows


class _Events(NamedTuple):
    """What shows whether a column's jumps are real, and the faults that stand even if they are."""

    onsets: Ints
    sketch: Floats
    sure_faults: Faults | None


class _Panel(NamedTuple):
    """A few columns' findings, which of them pause by habit, and the events of those that jump."""

    findings: Findings
    pauses: Bools
    events: dict[int, _Events]


def find_faults(recording: Recording, baseline: Baseline, workers: Workers) -> Findings:
    """Scan a recording that has no transform, as it is once its `baseline` is removed."""
    n_columns = recording.n_columns
    if recording.n_rows < _LEAST_ROWS:
        return Findings.of_nothing(n_columns)
    block_rows = max(_BLOCK_ROWS, ceil_div(recording.n_rows, _MOST_BLOCKS))
    chunks = _in_chunks(recording.runs, span_rows=max(_SPAN_ROWS, _BLOCK_ROWS * block_rows))
    groups, parts = [], slices(n_columns, max(_PANEL, BLOCK // recording.n_rows))
    for part in parts:
        view, of_part = recording.of_columns(part), baseline.select(np.r_[part])
        groups.append(
            [
                Reading(_examine, view.during(runs), spans, of_part, block_rows)
                for runs, spans in chunks
            ]
        )
    panels = list(workers.totals(groups, "Faults", _conclude))
    findings = Findings.join([panel.findings for panel in panels])
    events = {
        part.start + channel: of_channel
        for part, panel in zip(parts, panels, strict=True)
        for channel, of_channel in panel.events.items()
    }
    if events:
        _spare_real_events(findings, events, np.concatenate([panel.pauses for panel in panels]))
    return findings


def _spare_real_events(findings: Findings, events: dict[int, _Events], pauses: Bools) -> None:
    """Take back, in place, the findings about jumps that the network itself has made."""
    jumpy = np.array(list(events))
    for part in slices(len(jumpy), _MOST_COMPARED):
        of_part = [events[column] for column in jumpy[part]]
        is_real = passed_on([one.onsets for one in of_part], never_faulty=pauses[jumpy[part]])
        is_real |= have_twins(np.array([one.sketch for one in of_part]))
        for column in jumpy[part][is_real]:
            findings.faults[column], findings.gains[column] = events[column].sure_faults, None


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
    findings = Findings.of_nothing(n_channels)
    for channel, gain in verdict.own.items():
        findings.gains[channel] = Curve(middles, gain)
    with_bad_blocks = np.flatnonzero(verdict.reasons.any(axis=1)).tolist()
    for channel in set(with_bad_blocks).union(*(span.reasons for span in spans)):
        of_blocks = Pieces.of(blocks.origin, verdict.reasons[channel])
        reasons = _join_reasons(spans, channel).overlaid(of_blocks)
        levels = Pieces.of(blocks.origin, verdict.levels[channel])
        findings.faults[channel] = Faults(reasons, levels)

    events = {}
    for channel in sorted(set().union(*(span.onsets for span in spans))):
        jumpy, faults = [span for span in spans if channel in span.onsets], findings.faults[channel]
        events[channel] = _Events(
            onsets=np.concatenate([span.onsets[channel] for span in jumpy])[:MOST_ONSETS],
            sketch=reduce(np.add, [span.sketches[channel] for span in jumpy]),
            sure_faults=faults and _without_events(faults.reasons, blocks, channel),
        )
    shared = Curve(middles, verdict.shared) if verdict.shared.any() else None
    return _Panel(replace(findings, usual=verdict.usual, shared=shared), pauses, events)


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
