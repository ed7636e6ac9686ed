"""The rates of all pairs, a tile at a time, by whichever of two routes suits the data's shape.

With few channels the sums are small, so blocks of time stream through them. With many, the
coefficients are the smaller, so they are held and each tile is finished at once. What is too
large to hold streams too, once for each tile.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from itertools import combinations_with_replacement, pairwise
from typing import Any, TypeAlias

import numpy as np

from .._arrays import Array, Floats, Ints, batch, is_dask, namespace, on_device, slices, to_host
from .._recording import BLOCK, CHUNK, Recording
from .._workers import Workers
from .fourier import Coefficients, blocks, coefficients, n_segments
from .plan import Plan
from .rates import normalize, ranked, raw_rates, tile_rates
from .sums import Sums, add_tile_sums, pair_sums, powers, tile_sums

Tile: TypeAlias = tuple[slice, slice, Array]  # rows, columns and weights, in the upper triangle

_WIDTH, _DEVICE_WIDTH = 256, 4096  # channels on a side of a tile
_HELD_BYTES, _HELD_FILE_BYTES = 2**31, 2**28


def route(recording: Recording, plan: Plan, debias: bool, workers: Workers) -> Streamed | Held:
    """Choose how the tiles are computed."""
    count, values = n_segments(recording, plan), recording.values
    if is_dask(values) or recording.n_channels <= min(2 * count, _stream_width(plan), _WIDTH):
        return Streamed(recording, plan, debias, workers)
    size = 2 * len(plan.bins) * count * recording.n_channels * (4 if recording.single else 8)
    # Few segments stream badly, so they may take up to twice the room of the recording itself.
    own = recording.runs.n_rows * recording.n_channels * 8 * (count <= 2 * _WIDTH)
    limit = max(_HELD_BYTES, 2 * own) if recording.in_memory else _HELD_FILE_BYTES
    return (Held if size <= limit else Streamed)(recording, plan, debias, workers)


def over_pairs(
    function: Callable[..., Any],
    recording: Recording,
    pairs: Ints,
    workers: Workers,
    label: str,
    *,
    chunks: Callable[[Recording], list[Recording]],
    most: int = 256,
    finish: Callable[[Any], Any] = lambda total: total,
) -> Iterator[Any]:
    """Sum `function(chunk, pairs within the chunk, slice of all pairs)` over time.

    Yields `finish` of one sum for every `most` pairs, and reads only their channels.
    """
    groups = []
    for some in slices(len(pairs), most):
        channels, local = np.unique(pairs[some], return_inverse=True)
        views = chunks(recording.select(channels))
        groups.append([partial(function, view, local.reshape(-1, 2), some) for view in views])
    return workers.totals(groups, label, finish)


def streamed_pairs(recording: Recording, plan: Plan, pairs: Ints, workers: Workers) -> Sums:
    """Return the sums of a list of pairs, from one pass over their channels."""
    if len(pairs) == 0:
        return Sums(*[np.empty((len(plan.bins), 0))] * 4, np.empty(0))  # type: ignore[call-arg]
    chunks = partial(Recording.chunks, size=plan.length, step=plan.step)
    function = partial(chunk_pair_sums, plan=plan)
    return Sums.join(over_pairs(function, recording, pairs, workers, "Edges", chunks=chunks))


def chunk_pair_sums(chunk: Recording, pairs: Ints, _: slice, plan: Plan) -> Sums:
    """Sum a list of pairs over one chunk."""
    return reduce(operator.add, (pair_sums(found, pairs) for found in blocks(chunk, plan)))


def matrix(tiles: Iterator[Tile], n_channels: int) -> Floats:
    """Assemble tiles into a symmetric matrix with -inf on the diagonal."""
    weights = np.empty((n_channels, n_channels))
    for rows, columns, tile in tiles:
        tile = to_host(tile)
        if rows == columns:
            tile = np.minimum(tile, tile.T)  # equal but for rounding
        weights[rows, columns], weights[columns, rows] = tile, tile.T
    np.fill_diagonal(weights, -np.inf)
    return weights


class _Route:
    def __init__(self, recording: Recording, plan: Plan, debias: bool, workers: Workers) -> None:
        self.recording, self.plan, self.workers = recording, plan, workers
        self.total = n_segments(recording, plan) if debias else None

    def _corners(self, width: int, graded: bool) -> list[tuple[slice, slice]]:
        """List the tiles row by row. If `graded`, the first rows are thin."""
        n_channels = self.recording.n_channels
        thin = [n for n in (16, 64, 256, 1024) if graded and n < width < n_channels]
        first = max(thin, default=0)
        ends = [0, *thin, *(first + panel.stop for panel in slices(n_channels - first, width))]
        return list(combinations_with_replacement([slice(*pair) for pair in pairwise(ends)], 2))


class Streamed(_Route):
    """Add up each tile's sums over blocks of time."""

    _whole: Sums | None = None

    def tiles(self, graded: bool = False) -> Iterator[Tile]:
        """Yield every tile's weights."""
        recording, plan = self.recording, self.plan
        corners = self._corners(_stream_width(plan), graded)
        groups = []
        for rows, columns in corners:
            split = None if rows == columns else rows.stop - rows.start
            view = recording.select(np.r_[rows, columns] if split else rows)
            chunks = view.chunks(
                min(2 * view.n_channels, -(-n_segments(view, plan) // 2)), plan.length, plan.step
            )
            groups.append([partial(_chunk_tile_sums, chunk, plan, split) for chunk in chunks])
        if len(corners) == 1:
            (whole,) = self.workers.totals(groups, "Spectra")
            self._whole = whole
            bands = slices(len(plan.bins), batch(whole.real, BLOCK) // recording.n_channels**2)
            jobs = [partial(raw_rates, whole.at(some), plan, some) for some in bands]
            (raw,) = self.workers.totals([jobs], "Rates")
            yield *corners[0], ranked(raw, whole.count, plan, self.total)
            return
        finish = partial(_weights, plan=plan, total=self.total)
        for corner, weights in zip(
            corners, self.workers.totals(groups, "Spectra", finish), strict=True
        ):
            yield *corner, weights

    def pairs(self, pairs: Ints) -> Sums:
        """Return the sums of a list of pairs, once the tiles are done."""
        if self._whole is not None:
            return self._whole.of_pairs(pairs)
        return streamed_pairs(self.recording, self.plan, pairs, self.workers)


class Held(_Route):
    """Keep all coefficients, and finish each tile a few frequencies at a time."""

    def tiles(self, graded: bool = False) -> Iterator[Tile]:
        """Yield every tile's weights."""
        self._transform()
        n_channels = self.recording.n_channels
        width = min(_WIDTH, max(64, -(-n_channels // 2)))
        corners = self._corners(_DEVICE_WIDTH if on_device(self._all.parts) else width, graded)
        yield from self.workers.run([partial(self._tile, *corner) for corner in corners], "Rates")

    def pairs(self, pairs: Ints) -> Sums:
        """Return the sums of a list of pairs, once the tiles are done."""
        size = 2 * self._all.parts.shape[2] * self.recording.n_channels
        groups = slices(len(self.plan.bins), batch(self._all.parts, 2 * BLOCK) // size)
        jobs = [partial(pair_sums, self._all.select(group), pairs, True) for group in groups]
        found = list(self.workers.run(jobs, "Edges"))
        real, imag, left, right = (
            np.concatenate([getattr(sums, name) for sums in found])
            for name in ("real", "imag", "left", "right")
        )
        a, b = self._powers[:, pairs[:, 0]], self._powers[:, pairs[:, 1]]
        both = np.sqrt(a) * np.sqrt(b)
        return Sums(real * both, imag * both, left * a, right * b, found[0].count)

    def _transform(self) -> None:
        recording, plan = self.recording, self.plan
        xp, device = namespace(recording.values), recording.values.device
        shape = (len(plan.bins), 2, n_segments(recording, plan), recording.n_channels)
        dtype = xp.float32 if recording.single and shape[3] > _WIDTH else xp.float64
        parts = xp.empty(shape, dtype=dtype, device=device)
        present = xp.ones(shape[2:], dtype=dtype, device=device) if recording.gappy else None
        self._powers = np.empty((shape[0], shape[3]))

        def fill(panel: slice) -> None:
            found = coefficients(recording.select(panel), plan)
            self._powers[:, panel] = to_host(power := powers(found))
            parts[..., panel] = xp.astype(normalize(found, power).parts, dtype, copy=False)
            if present is not None:
                present[:, panel] = xp.astype(found.mask(), dtype)

        panels = slices(shape[3], max(16, batch(parts, BLOCK) // (shape[2] * plan.length)))
        list(self.workers.run([partial(fill, panel) for panel in panels], "Transform"))
        self._all = Coefficients(
            parts, None if present is None or xp.all(present == 1) else present
        )

    def _tile(self, rows: slice, columns: slice) -> Tile:
        right = None if rows == columns else self._all.select(channels=columns)
        raw, count = tile_rates(self._all.select(channels=rows), right, self.plan)
        return rows, columns, ranked(raw, count, self.plan, self.total)


def _stream_width(plan: Plan) -> int:
    return int(np.clip(np.sqrt(CHUNK / len(plan.bins)), 16, 2 * _WIDTH))


def _chunk_tile_sums(chunk: Recording, plan: Plan, split: int | None) -> Sums:
    found = blocks(chunk, plan, least=max(16, chunk.n_channels // 6))
    if split is None:
        return reduce(add_tile_sums, found, tile_sums(next(found)))
    left, right = slice(split), slice(split, None)
    sums = (tile_sums(one.select(channels=left), one.select(channels=right)) for one in found)
    return reduce(operator.iadd, sums)


def _weights(sums: Sums, plan: Plan, total: int | None) -> Array:
    return ranked(raw_rates(sums, plan), sums.count, plan, total)
