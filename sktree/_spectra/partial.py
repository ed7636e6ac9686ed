"""Regress the channels on the confounders at each frequency, which gives partial coherence.

The confounders are the last channels of the coefficients. `gains` has shape
(n_channels, n_frequencies, n_confounders).
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._utils.arrays import Complexes, Floats, beside, to_host
from .fourier import Coefficients

_RIDGE = 1e-13  # keeps collinear confounders solvable


@dataclass(frozen=True)
class NormalEquations:
    """The sums of a regression, which add up over segments.

    Attributes
    ----------
    gram : ndarray of shape (n_frequencies, n_channels or 1, n_confounders, n_confounders)
        One serves all channels, unless their gaps differ.
    target : ndarray of shape (n_frequencies, n_channels, n_confounders)
    """

    gram: Complexes
    target: Complexes

    @classmethod
    def of(cls, coefficients: Coefficients, n_confounders: int) -> NormalEquations:
        """Sum over the segments that each channel shares with all confounders."""
        channels, confounders = np.split(coefficients.complex(), [-n_confounders], axis=-1)
        shared = _shared_segments(coefficients, n_confounders)
        target = (channels * shared).mT @ confounders.conj()
        patterns, pattern_of = np.unique(shared.T, axis=0, return_inverse=True)
        grams = [confounders.conj().mT @ (confounders * known[:, None]) for known in patterns]
        gram = np.stack(grams, axis=1)
        return cls(gram if len(grams) == 1 else gram[:, pattern_of.ravel()], target)

    def __add__(self, other: NormalEquations) -> NormalEquations:
        return NormalEquations(self.gram + other.gram, self.target + other.target)

    def gains(self) -> Complexes:
        """Return the solution."""
        size = np.sqrt(np.einsum("...ii->...i", self.gram).real)[..., None]
        size[size == 0] = 1
        unit_gram = self.gram / size / size.mT + _RIDGE * np.eye(self.gram.shape[-1])
        # The channels that share a matrix are its right-hand sides.
        targets = self.target.reshape(*self.gram.shape[:2], -1, self.gram.shape[-1]).mT
        solutions = np.linalg.solve(unit_gram, targets / size) / size
        return solutions.mT.reshape(self.target.shape).swapaxes(0, 1)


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
