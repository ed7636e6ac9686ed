"""Work out a recording's baseline and faults. Each needs the other, so they are found in turn."""

from __future__ import annotations

from itertools import compress

import numpy as np

from .._data.recording import Recording
from .._utils.arrays import CHUNK, Floats, to_host, transposed
from .._utils.indexing import offsets, slices
from .._utils.workers import Reading, Workers
from .baseline import Baseline
from .cycles.search import CycleSearch
from .faults.scan import find_faults
from .faults.spans import set_aside_false_values
from .ranks import Moments
from .repair import Repairs
from .skew import find_logarithms, look_skewed

# A glance shows skew, but whether a logarithm helps takes many more rows to tell.
_GLANCED_ROWS, _SKEW_ROWS, _SKEW_STRETCHES = 2**10, 2**13, 8


def diagnose(recording: Recording, scale: Floats, center: Floats, workers: Workers) -> Repairs:
    """Find the baseline of a recording that has no transform, and its faults.

    `scale` and `center` are those of a `Conditioner`.
    """
    logarithms = _find_logarithms(recording, scale, workers)
    logarithms[recording.n_channels :] = None  # a confounder acts as it was recorded
    return with_new_cycles(recording, Baseline(scale, logarithms), center, workers)


def with_new_cycles(
    recording: Recording, known: Baseline, center: Floats, workers: Workers
) -> Repairs:
    """Find the cycles and faults of a recording whose units and logarithms are `known`."""
    plain = Baseline(known.scale, known.logarithms)
    cycles = CycleSearch(recording, center, workers)
    baseline = cycles.find(Repairs.without_faults(plain))
    findings = find_faults(recording, baseline, workers)
    if any(baseline.cycles or faults.has_stretches() for faults in filter(None, findings.faults)):
        # Faults may have spoilt the profile of a cycle, and bad stretches may have hidden one.
        better = cycles.find(Repairs(plain, findings))
        if better.cycles or baseline.cycles:
            baseline, findings = better, find_faults(recording, better, workers)
    return Repairs(baseline, findings)


def _find_logarithms(recording: Recording, scale: Floats, workers: Workers) -> np.ndarray:
    glance, excerpt = (recording.excerpt(n, _SKEW_STRETCHES) for n in (_GLANCED_ROWS, _SKEW_ROWS))
    panels = slices(recording.n_columns, CHUNK // excerpt.n_rows)
    jobs = [Reading(_any_skewed, glance.of_columns(panel), scale[panel]) for panel in panels]
    panels = list(compress(panels, workers.run(jobs, "Skew")))

    logarithms = np.full(recording.n_columns, None)
    jobs = [Reading(_logarithms, excerpt.of_columns(panel), scale[panel]) for panel in panels]
    for panel, found in zip(panels, workers.quiet().run(jobs, "Skew"), strict=True):
        logarithms[panel] = found
    return logarithms


def _any_skewed(glance: Recording, scale: Floats) -> bool:
    x = transposed(to_host(glance.samples())) * scale[:, None]
    return bool(look_skewed(x[~Moments.of(x).is_gaussian]).any())


def _logarithms(excerpt: Recording, scale: Floats) -> np.ndarray:
    x = transposed(to_host(excerpt.samples())) * scale[:, None]
    set_aside_false_values(x, excerpt.precision)
    x[:, offsets(excerpt.runs.length)[1:]] = np.nan  # a jump between stretches is no move
    return find_logarithms(x)
