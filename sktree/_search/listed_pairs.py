"""What can be said of a list of pairs, from their spectra alone."""

from __future__ import annotations

import numpy as np

from .._spectra.cross_spectra import CrossSpectra
from .._spectra.kernels.integrals import raw_rates
from .._spectra.plan import Plan
from .._utils.arrays import Floats


def gaussian_p_values(spectra: CrossSpectra, plan: Plan, n_tests: float) -> Floats:
    """Return p-values that hold for Gaussian channels, corrected for `n_tests` (Bonferroni)."""
    uncorrected = plan.p_value(raw_rates(spectra, plan), spectra.count)
    return np.minimum(uncorrected * n_tests, 1)
