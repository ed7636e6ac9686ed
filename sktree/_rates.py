"""From Fourier coefficients to sums that add up, and from sums to rates: equations 9 to 11."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._arrays import Array, Floats, Ints, batch, beside, namespace, slices, take, to_host
from ._fourier import Coefficients
from ._plan import Plan

FLOOR = 1e-13  # the least 1 - coherence, just above float64's rounding
_CACHED = 2**15  # pairs times frequencies that are worked on at a time
_TINY = 1e-150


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
    for some in slices(n_frequencies, batch(parts, 2 * _CACHED) // size):
        stacked = xp.reshape(parts[some, ...], (-1, 2 * n_segments, n_channels))
        a, b, turned = (
            stacked[:, :n_segments, :],
            stacked[:, n_segments:, :],
            xp.asarray(stacked, copy=True),
        )
        turned[:, :n_segments, :] += b
        turned[:, n_segments:, :] -= a
        yield some, stacked.mT @ turned


def pair_sums(found: Coefficients, pairs: Ints, unit: bool = False) -> Sums:
    """Sum the pairs in a list, with `unit` as in `tile_sums`. The result is on the host."""
    xp = namespace(found.parts)
    n_frequencies, _, n_segments, _ = found.parts.shape
    shared, count = None, np.full(len(pairs), n_segments)
    if found.present is not None:
        shared = take(found.present, pairs[:, 0], 1) * take(found.present, pairs[:, 1], 1)
        count = to_host(xp.sum(shared, axis=0))

    def dot(x: Array, y: Array) -> Array:
        return np.einsum("...le,...le->...e", x, y) if xp is np else xp.sum(x * y, axis=-2)

    sums = np.ones((4, n_frequencies, len(pairs)))
    for some in slices(
        n_frequencies, batch(found.parts, 4 * _CACHED) // (n_segments * len(pairs) + 1)
    ):
        left, right = (take(found.parts[some, ...], side, axis=3) for side in pairs.T)
        left, right = (xp.astype(side, xp.float64, copy=False) for side in (left, right))
        if shared is not None:
            left, right = left * shared, right * shared
        sums[0, some] = to_host(xp.sum(dot(left, right), axis=1))
        if shared is not None or not unit or found.parts.dtype == xp.float32:
            sums[2:, some] = [to_host(xp.sum(dot(side, side), axis=1)) for side in (left, right)]
        cross = dot(left[:, 0, ...], right[:, 1, ...]) - dot(left[:, 1, ...], right[:, 0, ...])
        sums[1, some] = to_host(cross)
    return Sums(sums[0], sums[1], sums[2], sums[3], count)


def powers(found: Coefficients) -> Array:
    """Return each channel's summed power, shape (n_frequencies, n_channels)."""
    parts = found.parts
    if isinstance(parts, np.ndarray):
        return np.einsum("kclp,kclp->kp", parts, parts)
    return namespace(parts).sum(parts * parts, axis=(1, 2))


def normalize(found: Coefficients, power: Array | None = None) -> Coefficients:
    """Scale the coefficients, in place, so that their `powers` are 1."""
    parts = found.parts
    parts *= (((powers(found) if power is None else power) + _TINY) ** -0.5)[:, None, None, :]
    return found


def raw_rates(sums: Sums, plan: Plan) -> Array:
    """Return the rates of equation 11."""
    groups = _frequency_groups(sums.real, int(np.prod(sums.real.shape[1:])))
    return _integrate((sums.at(group) for group in groups), plan)[0]


def tile_rates(left: Coefficients, right: Coefficients | None, plan: Plan) -> tuple[Array, Any]:
    """Return the raw rates and the counts of a tile of normalized coefficients.

    Only a few frequencies' sums exist at a time, so the tile stays in cache.
    """
    xp = namespace(left.parts)
    n_pairs = left.parts.shape[3] * (right or left).parts.shape[3]
    # With few segments, one frequency is so brief that threads would queue for the interpreter.
    least = min(-(-64 // left.parts.shape[2]), 8)
    sums = (
        tile_sums(left.select(group), right and right.select(group), unit=True)
        for group in _frequency_groups(left.parts, n_pairs, least)
    )
    raw, count, precise = _integrate(sums, plan, diagonal=right is None)
    if precise:
        return raw, count

    def widen(found: Coefficients) -> Coefficients:
        present = None if found.present is None else xp.astype(found.present, xp.float64)
        return normalize(Coefficients(xp.astype(found.parts, xp.float64), present))

    return tile_rates(widen(left), right and widen(right), plan)


def ranked(raw: Array, count: Any, plan: Plan, total: int | None) -> Array:
    """Turn raw rates into the weights that rank pairs: -inf for one that shares too little.

    Given the `total` number of segments, the bias is removed. A pair with fewer also loses three
    times its extra noise, so that a lucky few segments can't outrank a real edge.
    """
    xp = namespace(raw)
    if isinstance(count, int):
        return raw if total is None else raw - float(plan.bias(count))
    counts = np.arange(int(xp.max(count)) + 1)
    cost = np.zeros(len(counts))
    if total is not None:
        cost = plan.bias(counts) + 3 * (plan.noise(counts) - plan.noise(total))
    cost[~plan.enough(counts)] = np.inf
    index = xp.reshape(xp.astype(count, xp.int64), (-1,))
    return raw - xp.reshape(xp.take(beside(raw, cost), index), count.shape)


def _frequency_groups(array: Array, n_pairs: int, least: int = 1) -> list[slice]:
    """Group frequencies so that each group's sums fit in cache. Only the last is shorter."""
    n_frequencies, size = array.shape[0], max(least, batch(array, _CACHED) // max(n_pairs, 1))
    return [slice(k, min(k + size, n_frequencies)) for k in range(0, n_frequencies, size)]


def _integrate(
    groups: Iterable[Sums], plan: Plan, diagonal: bool = False
) -> tuple[Array, Any, bool]:
    """Return raw rates, counts, and whether the precision was enough, from sums in order."""
    total, product, depth, left, precise = 0, None, 0, len(plan.bins), True
    for sums in groups:
        xp = namespace(sums.real)
        single = sums.real.dtype == xp.float32
        factor = _unexplained(sums, plan.lagged, 1e-7 if single else FLOOR)
        left -= factor.shape[0]
        if left == 0 and plan.frequencies[-1] == 0.5:
            factor[-1, ...] = xp.sqrt(factor[-1, ...])
        # Logarithms are dear, so one serves as many factors as can't underflow.
        if product is None:
            product = factor
        else:
            product[: factor.shape[0], ...] *= factor
        depth += 1
        if depth == (most := 4 if single else 16) or left == 0:
            while 2 * depth <= most and (half := product.shape[0] // 2) * 2 == product.shape[0]:
                product, depth = product[:half, ...] * product[half:, ...], 2 * depth
            if single and diagonal:
                product += xp.eye(product.shape[1], dtype=xp.float32, device=product.device)
            precise = precise and not (single and xp.min(product) < 1e-4)
            logs = xp.log(product)
            total = total + (logs[0, ...] if logs.shape[0] == 1 else xp.sum(logs, axis=0))
            product, depth = None, 0
    return xp.astype(total, xp.float64, copy=False) / -plan.length, sums.count, precise


def _unexplained(sums: Sums, lagged: bool, floor: float) -> Array:
    """Return 1 - coherence. If `lagged`, of what a real gain leaves unexplained."""
    xp = namespace(sums.real)
    real, scale = None, 1.0
    if sums.imag is None:
        square = sums.real * sums.real
        total, scale = square + square.mT, 0.5
        if lagged:
            real = total / 2 + sums.real * sums.real.mT
    else:
        scratch = sums.left is None  # a tile's own, and so free to overwrite
        real, total = (part if scratch else 1.0 * part for part in (sums.real, sums.imag))
        real *= real
        total *= total
        total += real

    def one_minus(square: Array) -> Array:
        if sums.left is not None:
            tiny = _TINY if floor == FLOOR else 1e-18
            square *= -scale / (sums.left + tiny)
            square *= 1 / (sums.right + tiny)
        else:
            square *= -scale
        square += 1
        return square.clip(floor, 1, out=square) if xp is np else xp.clip(square, floor, 1.0)

    return one_minus(total) / one_minus(real) if lagged else one_minus(total)
