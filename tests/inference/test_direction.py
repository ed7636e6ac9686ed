import numpy as np
import pytest

from sktree._graph.edges import Edges
from sktree._inference.direction import direction_confidence
from sktree._spectra.cross_spectra import CrossSpectra
from sktree._spectra.plan import Plan
from sktree._structure.directions.candidates import Candidates


@pytest.mark.parametrize(
    ("whitened_lag", "second_filter", "expected"),
    [(1, [1, 0], 1), (1, [0, 1], 0.5), (0, [0, 1], 0.5), (0, [1, 0], 0.5)],
)
def test_a_lag_must_show_both_as_whitened_and_as_recorded(whitened_lag, second_filter, expected):
    plan = Plan(16)
    cross = 0.7 * np.exp(-2j * np.pi * plan.frequencies[:, None] * whitened_lag)
    power = np.ones_like(cross.real)
    spectra = CrossSpectra(cross.real, cross.imag, power, power, np.array([100]))
    candidates = Candidates(Edges(np.array([[0, 1]]), np.ones(1)), spectra, None, None)
    filters = np.array([[1, 0], second_filter])
    sure = direction_confidence(candidates, np.array([50.0, 0]), np.array([0]), plan, filters)
    assert sure[0] == pytest.approx(expected)
