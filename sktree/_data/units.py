"""The trials or subjects of an input, each of which has one label or one row of features."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import Ints
from .readers import read
from .readers.trials import is_trial_list
from .runs import Runs
from .source import Source


class Units(NamedTuple):
    """Parts of an input as they were read, and the unit that each of their trials is in."""

    parts: list[Source]
    of_trial: Ints

    @property
    def n_units(self) -> int:
        """The number of units."""
        return int(self.of_trial[-1]) + 1


def read_units(X: Any) -> Units:
    """Read X. The items of a list are its units, however many trials each has."""
    parts = [read(item) for item in X] if is_trial_list(X) else [read(X)]
    n_trials = [part.recording.runs.trial[-1] + 1 for part in parts]
    if is_trial_list(X):
        return Units(parts, np.repeat(np.arange(len(parts)), n_trials))
    return Units(parts, np.arange(n_trials[0]))


def runs_of_units(runs: Runs, of_trial: Ints) -> list[Runs]:
    """Return the runs of each unit, which may be none. They keep no context."""
    ends = np.searchsorted(of_trial[runs.trial], np.arange(of_trial[-1] + 2))
    return [runs.apart(slice(start, stop)) for start, stop in pairwise(ends)]
