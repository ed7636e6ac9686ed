"""How spectra are estimated, and what that implies for their bias and their noise."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from scipy import fft, signal, special

from .._arrays import Floats, Ints

Bands: TypeAlias = tuple[tuple[float, float], ...]  # in cycles per sample

_LEAST_COUNT = 1.5  # independent segments below which every coherence is about 1


@dataclass(frozen=True)
class Plan:
    """The segments, window and frequencies of a spectral estimate.

    A `count` is a number of segments: a scalar, or an array with one entry a pair of channels.
    """

    length: int
    window: Any = "boxcar"
    overlap: float = 0.0
    bands: Bands | None = None
    lagged: bool = False
    n_confounders: int = 0

    @property
    def step(self) -> int:
        """The rows from the start of one segment to the start of the next."""
        return max(1, self.length - int(self.overlap * self.length + 1e-9))

    @cached_property
    def taper(self) -> Floats:
        """The window's values."""
        if self.window == "boxcar":
            return np.ones(self.length)
        return signal.get_window(self.window, self.length)

    @cached_property
    def bins(self) -> Ints:
        """The paper's k for each frequency in use. Those past Nyquist only mirror them."""
        bins = np.arange((self.length + 1) // 2)
        return bins[self.in_band((bins + 0.5) / self.length)]

    @property
    def frequencies(self) -> Floats:
        """The frequencies in use, in cycles per sample."""
        return (self.bins + 0.5) / self.length

    @cached_property
    def weights(self) -> Floats:
        """Each frequency's weight in equation 11. Nyquist has no mirror image, and counts half."""
        return np.where(self.frequencies == 0.5, 0.5, 1.0) / self.length

    def in_band(self, frequencies: Floats) -> Floats:
        """Tell which frequencies count. A band holds its upper end only at Nyquist."""
        inside = np.full(len(frequencies), self.bands is None)
        for low, high in self.bands or ():
            inside |= (low <= frequencies) & ((frequencies < high) | (high >= 0.5))
        return inside

    def independent(self, count: Any) -> Any:
        """Return how many independent segments a count is worth, after confounders."""
        shift, shared = self._overlaps
        if len(shift):
            # Welch's variance of the mean of correlated periodograms.
            reach = np.clip(np.asarray(count, dtype=np.intp) - 1, 0, len(shift))
            plain, tilted = np.r_[0, np.cumsum(shared)], np.r_[0, np.cumsum(shift * shared)]
            count = count / (1 + 2 * (plain[reach] - tilted[reach] / np.maximum(count, 1)))
        return count - self.n_confounders

    def enough(self, count: Any) -> Any:
        """Tell whether a count gives a coherence at all."""
        return self.independent(count) >= _LEAST_COUNT

    def bias(self, count: Any) -> Any:
        """Return the mean excess of a raw rate over the true one."""
        n = np.maximum(self.independent(count), _LEAST_COUNT)
        excess = special.psi(n - 0.5) - special.psi(n - 1) if self.lagged else 1 / (n - 1)
        return self.weights.sum() * excess

    def noise(self, count: Any) -> Any:
        """Return the standard deviation of the rate of two independent Gaussian channels."""
        return self.bias(count) / np.sqrt(self._null_shape)

    def p_value(self, raw: Floats, count: Any) -> Floats:
        """Return the chance that independent Gaussian channels reach this raw rate."""
        shape = self._null_shape
        return special.gammaincc(shape, shape * np.maximum(raw, 0) / self.bias(count))

    @cached_property
    def lag_window(self) -> Floats:
        """How much of a cross-correlation the spectra keep, at lags 0 to `length` - 1."""
        power = abs(fft.rfft(self.taper, 2 * self.length)) ** 2
        correlation = fft.irfft(power)[: self.length]
        return correlation / correlation[0]

    @cached_property
    def redundancy(self) -> float:
        """How many neighbouring frequencies make one independent one: 1 for Bartlett."""
        variance = np.zeros(self.length)  # of each circular lag of the cross-spectrum
        for shift in range(0, self.length, max(self.step, self.length // 16)):
            product = self.taper[shift:] * self.taper[: self.length - shift]
            spectrum = abs(fft.fft(product, self.length)) ** 2
            variance += (2 if shift else 1) * fft.ifft(spectrum).real
        return float(np.mean(variance**2) / np.mean(variance) ** 2)

    @property
    def _overlaps(self) -> tuple[Ints, Floats]:
        """The shifts, in steps, at which segments overlap, and their squared correlation."""
        shift = np.arange(1, -(-self.length // self.step))
        return shift, self.lag_window[shift * self.step] ** 2 if len(shift) else shift

    @property
    def _null_shape(self) -> float:
        """The shape of the Gamma distribution that the raw rate of an independent pair has."""
        shape = max(self.weights.sum() * self.length / self.redundancy, 0.5)
        return shape / 2 if self.lagged else shape
