"""From Fourier coefficients to sums that add up over blocks of time: equation 9."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._arrays import Array, Floats, Ints, batch, namespace, slices, take, to_host
from .fourier import Coefficients

CACHED = 2**15  # values that stay in a core's own cache


@dataclass(frozen=True)
class Sums:
    """Cross-spectra and powers of pairs of channels, summed over the segments a pair shares.

    The first axis is frequency. The others broadcast to the shape of the pairs: a tile or a list.

    Attributes
    ----------
    real, imag : array
        The sum of conj(left) * right. For a tile of channels against themselves `imag` is None,
        and `real` holds real + imag: its symmetric and antisymmetric parts are the two.
    left, right : array or None
        The powers. None if they are 1.
    count : int or array
        The segments in each sum. It has no frequency axis.
    """

    real: Array
    imag: Array
    left: Array
    right: Array
    count: Any

    def __add__(self, other: Sums) -> Sums:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Sums(*[None if mine is None else mine + theirs for mine, theirs in pairs])

    def __iadd__(self, other: Sums) -> Sums:
        real = self.real
        real += other.real
        return replace(replace(self, real=0) + replace(other, real=0), real=real)

    def at(self, frequencies: slice) -> Sums:
        """Return a view of some frequencies."""
        *spectra, count = vars(self).values()
        return Sums(*[s if s is None else s[frequencies, ...] for s in spectra], count)  # type: ignore[call-arg]

    def keep(self, pairs: Any) -> Sums:
        """Return some of a list of pairs."""
        return Sums(*[part[..., pairs] for part in vars(self).values()])

    def of_pairs(self, pairs: Ints) -> Sums:
        """Pick a list of pairs out of a tile of channels against themselves."""
        i, j = pairs.T
        packed = to_host(self.real)

        def pick(sums: Any) -> Floats:
            return np.broadcast_to(to_host(sums), packed.shape)[:, i, j]

        count = self.count if isinstance(self.count, int) else to_host(self.count)
        return Sums(
            (packed[:, i, j] + packed[:, j, i]) / 2,
            (packed[:, i, j] - packed[:, j, i]) / 2,
            pick(self.left),
            pick(self.right),
            np.broadcast_to(count, packed.shape[1:])[i, j],
        )

    @staticmethod
    def join(lists: Iterable[Sums]) -> Sums:
        """Concatenate lists of pairs."""
        columns = zip(*[vars(sums).values() for sums in lists], strict=True)
        return Sums(*[np.concatenate(column, axis=-1) for column in columns])


def tile_sums(left: Coefficients, right: Coefficients | None = None, unit: bool = False) -> Sums:
    """Sum every channel of `left` against every one of `right`, or of itself.

    `unit` promises that each channel's power over all its segments is 1.
    """
    xp = namespace(left.parts)
    a, b = left.parts[:, 0, ...], left.parts[:, 1, ...]
    if right is None:
        real, imag = (
            xp.empty((a.shape[0], a.shape[2], a.shape[2]), dtype=a.dtype, device=a.device),
            None,
        )
        for some, product in _packed_products(left.parts):
            real[some, ...] = product
    else:
        # A complex product from three real ones, not four.
        c, d = right.parts[:, 0, ...], right.parts[:, 1, ...]
        real, imag, bc = (a + b).mT @ (c + d), a.mT @ d, b.mT @ c
        real -= imag
        real -= bc
        imag -= bc

    other = right or left
    if left.present is not None or other.present is not None:
        power = (a * a + b * b).mT @ other.mask()
        against = power.mT if right is None else left.mask().mT @ (c * c + d * d)
        return Sums(real, imag, power, against, left.mask().mT @ other.mask())
    if unit:
        return Sums(real, imag, None, None, a.shape[1])
    power = xp.asarray(xp.linalg.diagonal(real), copy=True) if right is None else powers(left)
    against = power if right is None else powers(right)
    return Sums(real, imag, power[:, :, None], against[:, None, :], a.shape[1])


def add_tile_sums(total: Sums, found: Coefficients) -> Sums:
    """Add `tile_sums(found)` to a total, in place and without a second array of its size."""
    if found.present is not None:
        return total + tile_sums(found)
    xp, packed = namespace(found.parts), total.real
    power = xp.empty_like(found.parts[:, 0, 0, :])
    for some, product in _packed_products(found.parts):
        packed[some, ...] += product
        power[some, :] = xp.linalg.diagonal(product)
    left, right = total.left + power[:, :, None], total.right + power[:, None, :]
    return Sums(packed, None, left, right, total.count + found.parts.shape[2])


def _packed_products(parts: Array) -> Iterator[tuple[slice, Array]]:
    """Yield real + imag of a Hermitian product, which takes one real product in place of four."""
    xp = namespace(parts)
    n_frequencies, _, n_segments, n_channels = parts.shape
    size = max(2 * n_segments, n_channels) * n_channels
    for some in slices(n_frequencies, batch(parts, 8 * CACHED) // size):
        stacked = xp.reshape(parts[some, ...], (-1, 2 * n_segments, n_channels))
        a, b = stacked[:, :n_segments, :], stacked[:, n_segments:, :]
        if xp is np:  # which can write in place
            turned = np.empty(stacked.shape, stacked.dtype)
            np.add(a, b, out=turned[:, :n_segments])
            np.subtract(b, a, out=turned[:, n_segments:])
        else:
            turned = xp.concat([a + b, b - a], axis=1)
        yield some, stacked.mT @ turned


def pair_sums(found: Coefficients, pairs: Ints, unit: bool = False) -> Sums:
    """Sum the pairs in a list, with `unit` as in `tile_sums`. The result is on the host."""
    xp = namespace(found.parts)
    n_frequencies, _, n, n_channels = found.parts.shape
    shared, count = None, np.full(len(pairs), n)
    if found.present is not None:
        both = take(found.present, pairs[:, 0], 1) * take(found.present, pairs[:, 1], 1)
        shared, count = xp.concat([both, both]).mT, to_host(xp.sum(both, axis=0))

    sums = np.ones((4, n_frequencies, len(pairs)))
    size = 2 * n * max(len(pairs), n_channels)
    for some in slices(n_frequencies, batch(found.parts, 8 * CACHED) // size):
        # Each channel's real and imaginary parts in one row, so that pairs are quick to gather.
        rows = xp.empty(
            (some.stop - some.start, n_channels, 2 * n), dtype=xp.float64, device=found.parts.device
        )
        rows[...] = xp.reshape(found.parts[some, ...], (-1, 2 * n, n_channels)).mT
        left, right = (take(rows, side, axis=1) for side in pairs.T)
        if shared is not None:
            left, right = left * shared, right * shared
        sums[0, some] = to_host(xp.vecdot(left, right))
        imag = xp.vecdot(left[..., :n], right[..., n:]) - xp.vecdot(left[..., n:], right[..., :n])
        sums[1, some] = to_host(imag)
        if shared is not None or not unit or found.parts.dtype == xp.float32:
            sums[2:, some] = [to_host(xp.vecdot(side, side)) for side in (left, right)]
    return Sums(sums[0], sums[1], sums[2], sums[3], count)


def powers(found: Coefficients) -> Array:
    """Return each channel's summed power, shape (n_frequencies, n_channels)."""
    parts = found.parts
    if isinstance(parts, np.ndarray):
        return np.einsum("kclp,kclp->kp", parts, parts)
    return namespace(parts).sum(parts * parts, axis=(1, 2))
