"""Find and remove pure tones, such as hum and seasons: they make unrelated channels look alike."""

from __future__ import annotations

import numpy as np
from scipy import fft

from .._arrays import Bools, Floats

_NEIGHBOURS = 32  # frequencies that give the local level


def without_tones(x: Floats) -> Floats:
    """Remove from all rows their means, and every frequency at which any row has a tone."""
    n_fft = fft.next_fast_len(x.shape[1], real=True)
    spectrum = fft.rfft(x - x.mean(axis=1, keepdims=True), n_fft)
    peaks = np.flatnonzero(_peaks(spectrum).any(axis=0))
    spectrum[:, np.clip(peaks[:, None] + np.arange(-2, 3), 0, spectrum.shape[1] - 1)] = 0
    return fft.irfft(spectrum, n_fft)[:, : x.shape[1]]


def has_tone(x: Floats) -> Bools:
    """Tell which rows have a tone. Rows too short to tell one from a resonance have none."""
    spectrum = fft.rfft(x, fft.next_fast_len(x.shape[1], real=True))
    return _peaks(spectrum, 5.5).any(axis=1) & (x.shape[1] >= 16 * _NEIGHBOURS)


def _peaks(spectrum: Floats, height: float = 4.5) -> Bools:
    """Mark amplitudes `height` times the local median: about 1 in 30,000 of noise, at 4.5."""
    n_groups = spectrum.shape[1] // _NEIGHBOURS
    size = abs(spectrum[:, : n_groups * _NEIGHBOURS]).reshape(len(spectrum), n_groups, _NEIGHBOURS)
    level = np.sort(size, axis=2)[..., _NEIGHBOURS // 2, None]
    return (size > height * level).reshape(len(spectrum), -1)
