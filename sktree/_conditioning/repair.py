"""All that is done to a recording before it is whitened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._data.runs import Runs
from .._utils.arrays import Floats, Ints
from .._utils.indexing import ranges
from .baseline import Baseline
from .cycles.cycle import Cycle
from .faults.findings import Findings


@dataclass(frozen=True)
class Repairs:
    """What is done to the columns before they are whitened.

    Attributes
    ----------
    baseline : Baseline
    findings : Findings
    """

    baseline: Baseline
    findings: Findings

    @classmethod
    def without_faults(cls, baseline: Baseline) -> Repairs:
        """Return the repairs that only remove a baseline."""
        return cls(baseline, Findings.of_nothing(len(baseline.scale)))

    @property
    def change_values(self) -> bool:
        """Whether `mend` does anything."""
        baseline = self.baseline
        return bool(baseline.cycles or baseline.logarithms.any() or self.findings.faults.any())

    def __getitem__(self, columns: Ints) -> Repairs:
        return Repairs(self.baseline.select(columns), self.findings[columns])

    def with_cycles(self, cycles: Sequence[Cycle]) -> Repairs:
        """Return the repairs with other cycles."""
        return replace(self, baseline=replace(self.baseline, cycles=tuple(cycles)))

    def within(self, runs: Runs) -> Repairs:
        """Return only what bears on some runs and their context."""
        if not (self.findings.uneven or self.findings.faults.any()):
            return self
        return Repairs(self.baseline, self.findings.within(*runs.origin_range()))

    def mend(self, x: Floats, runs: Runs) -> None:
        """Repair rescaled runs that lie end to end, shape (n_columns, n_rows), in place."""
        rows, times = ranges(runs.origin, runs.length), ranges(runs.time, runs.length)
        self.baseline.remove(x, rows, times)
        self.findings.mend(x, rows)
