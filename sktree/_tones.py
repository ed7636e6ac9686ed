"""Remove pure tones, such as hum and seasons: they make unrelated channels look alike."""

from __future__ import annotations

import numpy as np
from scipy import fft

from ._arrays import Floats

_NEIGHBOURS = 32  # frequencies that give the local level
_PEAK = 4.5  # times their median amplitude, which noise reaches once in many thousand bins


def without_tones(x: Floats) -> Floats:
    """Remove from all rows their means, and every frequency at which any row has a tone."""
    n_fft = fft.next_fast_len(x.shape[1], real=True)
    spectrum = fft.rfft(x - x.mean(axis=1, keepdims=True), n_fft)
    n_bins = spectrum.shape[1] // _NEIGHBOURS * _NEIGHBOURS
    size = abs(spectrum[:, :n_bins]).reshape(len(x), n_bins // _NEIGHBOURS, _NEIGHBOURS)
    level = np.sort(size, axis=2)[..., _NEIGHBOURS // 2, None]
    peaks = np.flatnonzero((size > _PEAK * level).any(axis=0))
    spectrum[:, np.clip(peaks[:, None] + np.arange(-2, 3), 0, n_bins)] = 0
    return fft.irfft(spectrum, n_fft)[:, : x.shape[1]]
