"""Tell real events from faults: a near copy of the channel has the real ones too.

Near copies are told apart by tiny differences, which any repair to just one of them would swamp.
"""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import BLOCK, Bools, Floats, Ints
from ..._utils.indexing import slices
from ..ranks import median

SKETCH_SIZE = 127  # a prime, which no usual period shares a factor with
_ALIKE = 0.8  # the share of a channel's usual moves that its twin explains
_NEAR_COPY = 0.15  # of all its moves, left at that same gain: the two gains are within 40%


def sketch(x: Floats, rows: Ints) -> Floats:
    """Fold one channel's moves into a few sums, which keep the angles between channels.

    Returns shape (2, SKETCH_SIZE): the moves as they are, and cut off at their usual size.
    Sketches add up over time.
    """
    moves, place = np.nan_to_num(np.diff(x)), rows[1:] % SKETCH_SIZE
    usual = median(abs(moves[moves != 0]))
    versions = (moves, moves.clip(-usual, usual))
    return np.array([np.bincount(place, version, SKETCH_SIZE) for version in versions])


def have_twins(sketches: Floats) -> Bools:
    """Tell which channels follow another in their largest moves as they do in their usual ones.

    `sketches` has shape (n_channels, 2, SKETCH_SIZE). A shared artefact makes the largest moves
    alike too, but not at the gain that the usual ones have.
    """
    size = np.linalg.norm(sketches[:, 1], axis=1)
    sketched = np.flatnonzero(size)
    whole, usual = (sketches[sketched] / size[sketched, None, None]).swapaxes(0, 1)
    power = np.vecdot(whole, whole)
    twinned = np.zeros(len(sketches), dtype=bool)
    for part in slices(len(sketched), BLOCK // max(len(sketched), 1)):
        alike = usual[part] @ usual.T
        np.fill_diagonal(alike[:, part], 0)
        unexplained = power[part, None] + power - 2 * np.sign(alike) * (whole[part] @ whole.T)
        larger = np.maximum(power[part, None], power)  # so that both twins are spared, or neither
        is_twin = (alike**2 > _ALIKE) & (unexplained < _NEAR_COPY * larger)
        twinned[sketched[part]] = is_twin.any(axis=1)
    return twinned
