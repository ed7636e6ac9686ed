"""Regress the channels on the confounders at each frequency, which gives partial coherence.

The confounders are the last channels of the coefficients. `gains` has shape
(n_channels, n_frequencies, n_confounders).
"""

from __future__ import annotations

import numpy as np

from .._utils.arrays import Complexes, Floats, beside, to_host
from .fourier import Coefficients

_RIDGE = 1e-13  # keeps collinear confounders solvable


def normal_equations(coefficients: Coefficients, n_confounders: int) -> Complexes:
    """Return sums that add up over segments, with the right-hand side as the last column.

    The shape is (n_channels, n_frequencies, n_confounders, n_confounders + 1).
    """
    channels, confounders = np.split(coefficients.complex(), [-n_confounders], axis=-1)
    shared = _shared_segments(coefficients, n_confounders)
    n_frequencies, n_segments, _ = confounders.shape
    outer = confounders.conj()[..., :, None] * confounders[..., None, :]
    gram = shared.T @ outer.reshape(n_frequencies, n_segments, -1)
    gram = gram.reshape(n_frequencies, -1, n_confounders, n_confounders)
    target = (channels * shared).mT @ confounders.conj()
    return np.concatenate([gram, target[..., None]], axis=-1).swapaxes(0, 1)


def solve_gains(equations: Complexes) -> Complexes:
    """Return the gains that solve `normal_equations`."""
    gram, target = equations[..., :-1], equations[..., -1:]
    size = np.sqrt(np.einsum("...ii->...i", gram).real)[..., None]
    size[size == 0] = 1
    unit_gram = gram / size / size.mT + _RIDGE * np.eye(gram.shape[-1])
    return (np.linalg.solve(unit_gram, target / size) / size)[..., 0]


def residuals(coefficients: Coefficients, gains: Complexes) -> Coefficients:
    """Return the channels' coefficients less the confounders' part."""
    n_confounders = gains.shape[2]
    if n_confounders == 0:
        return coefficients
    channels, confounders = np.split(coefficients.complex(), [-n_confounders], axis=-1)
    shared = _shared_segments(coefficients, n_confounders)
    left = (channels - confounders @ gains.transpose(1, 2, 0)) * shared
    parts = beside(coefficients.parts, np.stack([left.real, left.imag], axis=1))
    return Coefficients(parts, None if shared.all() else beside(parts, shared))


def _shared_segments(coefficients: Coefficients, n_confounders: int) -> Floats:
    """Return 1 where a channel and all confounders have a segment: (n_segments, n_channels)."""
    channels, confounders = np.split(to_host(coefficients.mask()), [-n_confounders], axis=1)
    return channels * confounders.all(axis=1, keepdims=True)
