"""From sums to rates: equations 10 and 11."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._arrays import Array, Floats, batch, beside, namespace
from .fourier import Coefficients
from .plan import Plan
from .sums import CACHED, Sums, powers, tile_sums

FLOOR = 1e-13  # the least 1 - coherence, just above float64's rounding
_TINY = 1e-150  # added to a power, which may be 0


def normalize(found: Coefficients, power: Array | None = None) -> Coefficients:
    """Scale the coefficients, in place, so that their `powers` are 1."""
    parts = found.parts
    parts *= (((powers(found) if power is None else power) + _TINY) ** -0.5)[:, None, None, :]
    return found


def raw_rates(sums: Sums, plan: Plan, some: slice = slice(None)) -> Array:
    """Return the rates of equation 11, or the part that `some` of the frequencies add."""
    groups = _frequency_groups(sums.real, int(np.prod(sums.real.shape[1:])))
    return _integrate((sums.at(group) for group in groups), plan, plan.frequencies[some])[0]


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
    raw, count, precise = _integrate(sums, plan, plan.frequencies, diagonal=right is None)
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
    n_frequencies, size = array.shape[0], max(least, batch(array, CACHED) // max(n_pairs, 1))
    return [slice(k, min(k + size, n_frequencies)) for k in range(0, n_frequencies, size)]


def _integrate(
    groups: Iterable[Sums], plan: Plan, frequencies: Floats, diagonal: bool = False
) -> tuple[Array, Any, bool]:
    """Return raw rates, counts, and whether the precision was enough, from sums in order."""
    total, product, depth, left, precise = 0, None, 0, len(frequencies), True
    for sums in groups:
        xp = namespace(sums.real)
        single = sums.real.dtype == xp.float32
        factor = _unexplained(sums, plan.lagged, 1e-7 if single else FLOOR)
        left -= factor.shape[0]
        if left == 0 and frequencies[-1] == 0.5:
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
