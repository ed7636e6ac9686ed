"""Sums of lagged products, which are all that regressing a child on its parent needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arrays import Floats, Ints, ranges, to_host
from .._conditioning.gaps import extend
from .._recording import Recording
from .._spectra.tiles import over_pairs
from .._workers import Workers


@dataclass(frozen=True)
class Lags:
    """The columns of each arc's regression: `width` lags of the parent from `first` on.

    The child follows, at lags 0 (the target) to `own`.
    """

    first: Ints
    width: int
    own: int


def history(chunk: Recording, reach: int) -> tuple[Floats, Ints]:
    """Lay a chunk's runs out with `reach` samples before each, which are NaN where unknown.

    Returns shape (n_channels, n_times), and the positions of the chunk's own rows.
    """
    runs = chunk.runs
    longer, known = runs.with_past(reach)
    start = np.cumsum(runs.length + reach) - runs.length
    x = np.full((len(chunk.columns), start[-1] + runs.length[-1]), np.nan)
    times = (
        ranges(start - known, longer.length) if len(start) > 1 else slice(reach - known[0], None)
    )
    x[:, times] = to_host(chunk.during(longer).samples()).T
    return x, ranges(start, runs.length)


def over_grams(
    finish: Callable[[Floats, Ints], Any],
    recording: Recording,
    arcs: Ints,
    lags: Lags,
    workers: Workers,
) -> Iterator[Any]:
    """Yield `finish(Gram matrices, row counts)` for a few arcs at a time."""
    return over_pairs(
        partial(_chunk_products, lags=lags),
        recording,
        arcs,
        workers,
        "Regressions",
        chunks=partial(Recording.chunks, least=2**15),
        most=64,
        finish=partial(_assemble, lags=lags, finish=finish),
    )


def _chunk_products(chunk: Recording, arcs: Ints, some: slice, lags: Lags) -> Floats:
    """Return, for each arc, what `_assemble` needs.

    A step down the diagonal of a Gram matrix of lags only moves the ends of the sum. So its rows
    for the two series' first lags, and the products at those ends, give all of it.
    """
    width, own, runs = lags.width, lags.own, chunk.runs
    reach = int(lags.first[some].max()) + width + own
    x, times = history(chunk, reach + 1)
    lost = np.zeros(x.shape, dtype=bool)
    if chunk.gappy:
        lost[:, times] = np.isnan(x[:, times])
    np.copyto(x, 0, where=np.isnan(x))
    # A run's first rows lack a past. A short run can't spare them all, and takes it as zero.
    usable = np.zeros(x.shape[1], dtype=bool)
    whole = runs.before + runs.length + runs.after
    skipped = np.repeat(np.minimum(reach, whole // 16), runs.length)
    usable[times] = ranges(runs.before, runs.length) >= skipped

    size, n = width + own + 1, x.shape[1] - reach
    result = np.zeros((len(arcs), size + 3, size))
    windows, gappy = sliding_window_view(x, n, axis=1), np.any(lost, axis=1).tolist()
    for sums, (parent, child), first in zip(result, arcs, lags.first[some], strict=True):
        used = usable[reach:]
        if gappy[parent] or gappy[child]:
            used = used & ~extend(lost[parent, None], width - 1)[0, reach - first :][:n]
            used &= ~extend(lost[child, None], own)[0, reach:]
        blocks = windows[parent, reach - first :: -1][:width], windows[child, reach::-1][: own + 1]
        heads = np.stack([block[0] * used for block in blocks])[:, None]
        sums[size : size + 2] = np.concatenate([np.vecdot(heads, block) for block in blocks], 1)
        ends = np.flatnonzero(used != np.append(used[1:], False))
        rows = np.concatenate([block[:, ends] for block in blocks])
        sums[:size] = (rows * np.where(used[ends], -1, 1)) @ rows.T
        sums[-1, 0] = np.count_nonzero(used)
    return result


def _assemble(sums: Floats, lags: Lags, finish: Callable[[Floats, Ints], Any]) -> Any:
    size, heads = sums.shape[2], [0, lags.width]
    gram = np.empty((len(sums), size, size))
    for row in range(size):
        if row in heads:
            gram[:, row] = sums[:, size + heads.index(row)]
        else:
            gram[:, row, 1:] = gram[:, row - 1, :-1] + sums[:, row - 1, :-1]
            gram[:, row, heads] = sums[:, size : size + 2, row]
    return finish(gram, sums[:, -1, 0])
