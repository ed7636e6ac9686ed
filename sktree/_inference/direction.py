"""How sure the direction of an arc is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit

from .._spectra.lags import unwhitened_coherency
from .._spectra.plan import Plan
from .._spectra.rates import information_rate
from .._structure.directions.candidates import Candidates
from .._utils.arrays import Complexes, Floats, Ints

_ODDS_OF_NO_LAG = 4  # beforehand: it takes a p-value near 0.001 to make an arrow sure
_LEAST_P_VALUE = 1e-100  # keeps the logarithm finite


def direction_confidence(
    candidates: Candidates, weights: Floats, chosen: Ints, plan: Plan, filters: Floats
) -> Floats:
    """Return the chance that each chosen arc points the right way.

    The evidence for one direction over the other counts only as far as the pair shows a lag,
    both as recorded and as whitened by `filters`, shape (n_channels, n_taps). Without one, which
    channel looks like the cause depends on the colours of their noises, and no recording can
    check those.
    """
    pairs = candidates.pair(chosen)
    spectra, ends = candidates.spectra.keep(pairs), candidates.pairs.pairs[pairs]
    as_whitened = _p_value_of_lag(spectra.coherency(), spectra.count, plan)
    recorded = unwhitened_coherency(spectra, filters[ends.T], plan)
    as_recorded = _p_value_of_lag(recorded, spectra.count, plan)
    p_value = np.clip(np.maximum(as_whitened, as_recorded), _LEAST_P_VALUE, 1 / np.e)

    # Below 1 / e, this is the least Bayes factor for "no lag" that a p-value allows.
    for_no_lag = -np.e * p_value * np.log(p_value)
    has_lag = np.where(p_value < 1 / np.e, 1 / (1 + _ODDS_OF_NO_LAG * for_no_lag), 0)
    right_if_lagged = expit(weights[chosen] - weights[candidates.reverse(chosen)])
    return has_lag * right_if_lagged + (1 - has_lag) / 2


def _p_value_of_lag(coherency: Complexes, count: Ints, plan: Plan) -> Floats:
    """Test the part of the rate that a real gain at each frequency can't explain."""
    total = information_rate(abs(coherency) ** 2, plan.weights)
    without_lag = information_rate(coherency.real**2, plan.weights)
    return replace(plan, lagged=True).p_value(total - without_lag, count)
