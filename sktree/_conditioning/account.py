"""An account of what conditioning did to each column."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._data.nodes import Nodes, list_labels
from .._data.runs import Runs
from .._data.survey import Survey
from .._utils.arrays import Bools, Floats
from .._utils.indexing import offsets
from .._utils.validation import warn
from .conditioner import Conditioner, RobustConditioner
from .cycles.cycle import Cycle
from .faults.record import Pieces, Reason
from .filters import MAX_ORDER, convolve

_MUCH = 0.2  # of a channel's rows; losing less hardly changes what can be said about it

# A cycle is taken out of all columns alike. It was there in one if, once whitened, it has several
# times the power that fitting noise gives, and a share that matters.
_TIMES_NOISE, _LEAST_POWER = 3, 0.005
_LEAST_CYCLE_ROWS = 8 * MAX_ORDER


@dataclass(frozen=True)
class Account:
    """What was missing in each column of the input, what was set aside and what was changed.

    Attributes
    ----------
    missing : ndarray of shape (n_columns,)
        A share of the rows.
    set_aside : ndarray of shape (n_columns, n_reasons)
        Likewise, for each `Reason` in turn.
    period : ndarray of shape (n_columns,)
        Of the strongest cycle that was removed, in samples, or NaN.
    logarithm, gain, floor : ndarray of bool, of shape (n_columns,)
        Whether it was straightened, evened out in loudness, or given noise in an empty band.
    stalled : float
        The share of the rows in which all columns were frozen.
    """

    missing: Floats
    set_aside: Floats
    period: Floats
    logarithm: Bools
    gain: Bools
    floor: Bools
    stalled: float

    def then(self, later: Account, share: float) -> Account:
        """Return the account of these rows and later ones, which are a `share` of them all."""
        return Account(
            self.missing + share * (later.missing - self.missing),
            self.set_aside + share * (later.set_aside - self.set_aside),
            np.where(np.isnan(later.period), self.period, later.period),
            self.logarithm | later.logarithm,
            self.gain | later.gain,
            self.floor | later.floor,
            self.stalled + share * (later.stalled - self.stalled),
        )

    def warn_of_losses(self, nodes: Nodes) -> None:
        """Warn of columns of which much was set aside. A stall has had its own warning."""
        if (lost_much := self.set_aside.sum(axis=1) - self.stalled > _MUCH).any():
            warn(
                f"Over {_MUCH:.0%} of the samples look faulty, and are treated as missing, in "
                f"{list_labels(nodes.labels[lost_much])}. channel_table() says why."
            )


def give_account(survey: Survey, nodes: Nodes, conditioner: Conditioner) -> Account:
    """Sum up a conditioner's work on a surveyed recording."""
    n_columns, columns = len(nodes.labels), nodes.columns
    logarithm, gain, floor = np.zeros((3, n_columns), dtype=bool)
    set_aside, period = np.zeros((n_columns, len(Reason))), np.full(n_columns, np.nan)
    account = Account(survey.missing, set_aside, period, logarithm, gain, floor, survey.stalled)
    if not isinstance(conditioner, RobustConditioner):
        return account

    baseline, findings = conditioner.repairs.baseline, conditioner.repairs.findings
    for column in np.flatnonzero(findings.faults):
        n_rows = _rows_by_reason(findings.faults[column].reasons, survey.recording.runs)
        set_aside[columns[column]] = n_rows / survey.n_input_rows
    set_aside[columns, Reason.FROZEN - 1] += survey.stalled
    period[columns] = _strongest_periods(baseline.cycles, conditioner.filters)
    account.logarithm[columns] = baseline.logarithms.astype(bool)
    account.gain[columns] = findings.gains.astype(bool) | (findings.shared is not None)
    account.floor[columns] = conditioner.floor > 0
    return account


def _rows_by_reason(reasons: Pieces, runs: Runs) -> Floats:
    """Count the rows of the runs that are set aside for each `Reason`."""
    run = np.searchsorted(runs.origin, reasons.start, side="right") - 1
    rows_before = offsets(runs.length)[run] + np.minimum(
        reasons.start - runs.origin[run], runs.length[run]
    )
    n_rows = np.diff(rows_before, append=runs.n_rows)
    return np.bincount(reasons.value, n_rows, len(Reason) + 1)[1:]


def _strongest_periods(cycles: tuple[Cycle, ...], filters: Floats) -> Floats:
    period, strongest = np.full(len(filters), np.nan), np.zeros(len(filters))
    for cycle in cycles:
        n_rows = MAX_ORDER * (int(max(cycle.period, _LEAST_CYCLE_ROWS)) // MAX_ORDER + 2)
        times = np.arange(n_rows)
        values = np.ascontiguousarray(cycle.at(np.zeros_like(times), times))
        power = convolve(values, filters)[:, MAX_ORDER:].var(axis=1)
        is_best = power > np.maximum(strongest, _TIMES_NOISE * cycle.freedom + _LEAST_POWER)
        period[is_best], strongest[is_best] = cycle.period, power[is_best]
    return period
