"""From the user's segment parameters to the rows that are used and the plans that are open."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace

from .._checks import warn
from .._recording import Recording
from .._runs import Runs
from .fourier import n_segments
from .plan import Plan
from .selection import automatic_lengths


def first_segments(runs: Runs, length: int | None, count: int) -> tuple[Runs, int]:
    """Return the rows of the first `count` segments, and their length if that was left open."""
    if length is None:
        sizes = range(1, runs.n_rows + 1)
        length = bisect_left(sizes, True, key=lambda n: runs.count(n, n).sum() < count)
        if length == 0:
            raise ValueError(f"n_segments={count} is more than the {runs.n_rows} rows of X.")
    available = int(runs.count(length, length).sum())
    if available < count:
        raise ValueError(
            f"n_segments={count} and segment_length={length} need {count * length} rows, but the "
            f"{runs.n_rows} rows of X hold {available} such segments. Lower either."
        )
    if 2 * count * length < runs.n_rows:
        warn(
            f"n_segments={count} and segment_length={length} use only {count * length} of the "
            f"{runs.n_rows} rows. Leave one of them out to use all."
        )
    return runs.cover(slice(0, count), length, length), length


def open_lengths(recording: Recording, plan: Plan, length: int | None) -> list[int]:
    """Return the segment lengths to choose among, or refuse if not even one works."""
    lengths = automatic_lengths(recording, plan) if length is None else [length]
    runs = recording.runs

    def fails(size: int) -> bool:
        trial = replace(plan, length=size)
        return size > runs.length.max() or not trial.enough(n_segments(recording, trial))

    if fails(lengths[0]):
        largest = bisect_left(range(1, int(runs.length.max()) + 1), True, key=fails)
        extra = f", and one more for each of {plan.n_confounders} confounders" * (
            plan.n_confounders > 0
        )
        broken = f" in {len(runs.length)} unbroken stretches" * (len(runs.length) > 1)
        remedy = f"The largest segment_length that works is {largest}" if largest else "Record more"
        raise ValueError(
            f"segment_length={lengths[0]} is too long for {runs.n_rows} rows{broken}: coherence "
            f"needs 2 independent segments{extra}. {remedy}."
        )
    if plan.lagged and lengths[0] == 1:
        raise ValueError('coupling="lagged" needs a segment_length of at least 2, not 1.')
    if len(replace(plan, length=lengths[0]).bins) == 0:
        assert plan.bands is not None
        needed = int(1 / max(high - low for low, high in plan.bands)) + 1
        raise ValueError(
            f"band holds none of the frequencies of segment_length={lengths[0]}. Widen the band, "
            f"or use segments of at least {needed} rows, which needs {2 * needed} rows or more."
        )
    return lengths
