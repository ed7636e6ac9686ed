"""How much better a child is predicted with its parent than from its own past alone.

The measure is Bayesian evidence. The parent's impulse response has a Gaussian prior that starts
at some lag and decays, and the evidence is averaged over starts, decays, gains and the number of
the child's own lags. A short response therefore costs few samples, wherever it lies.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import logsumexp, softmax

from .._arrays import Floats, Ints


class Shape(NamedTuple):
    """A prior on an impulse response, from its start on."""

    n_taps: int
    decay: float  # of the variance, per lag
    ringing: float = 0.0  # the correlation of neighbouring taps, about the strongest frequency


SHAPES = (Shape(2, 0.02), Shape(6, 0.5), Shape(7, 0.9), Shape(20, 0.8), Shape(24, 0.8, 0.97))
LONG_SHAPES = (Shape(64, 0.88, 0.97), Shape(96, 0.93), Shape(256, 1.0))
_NO_PARENT = Shape(0, 1.0)

_GAINS = np.array([0.25, 1.5])  # prior signal-to-noise ratios
_N_STARTS = 3  # the best few carry nearly all of the average
_N_TONES = 17


class Evidence(NamedTuple):
    """Log Bayes factors of each arc against the child's own past.

    Attributes
    ----------
    table : ndarray of shape (n_arcs, n_shapes, n_starts, n_gains, own + 1)
    starts : ndarray of shape (n_arcs, n_shapes, n_starts)
    n_rows : ndarray of shape (n_arcs,)
    """

    table: Floats
    starts: Ints
    n_rows: Floats

    def average(self, typical: Ints | None = None) -> Floats:
        """Average over the priors, weighted by what suits the `typical` arcs, if any are given."""
        starts = self.starts[..., None, None]
        delay = 1 / (3 + np.arange(max(32, starts.max(initial=0) + 1)))
        delay /= delay.sum()
        prior = np.log(delay)[starts] - np.log(self.table[:1, :, 0].size)
        if typical is not None and len(typical):
            belief = softmax((self.table + prior)[typical], axis=(1, 2, 3, 4))
            seen = np.bincount(starts[typical].ravel(), belief.sum((3, 4)).ravel(), len(delay))
            n = len(typical) + 5
            prior = np.log((seen + 5 * delay) / n)[starts]
            for others in ((0, 2, 3, 4), (0, 1, 2, 4), (0, 1, 2, 3)):
                seen = belief.sum(axis=others, keepdims=True)
                prior = prior + np.log((seen + 5 / seen.size) / n)
        return logsumexp(self.table + prior, axis=(1, 2, 3, 4))


class Regressions(NamedTuple):
    """Fitted models, one an arc: own * child - taps * parent is noise of this variance."""

    taps: Floats
    own: Floats
    variance: Floats


def evidence(gram: Floats, n_rows: Floats, width: int) -> Evidence:
    """Weigh each arc, from the Gram matrix of `width` lags of its parent and of its child."""
    problem = _Problem(gram, n_rows, width)
    starts = [problem.starts(shape, _N_STARTS) for shape in SHAPES]
    tables = [problem.evidence(shape, at)[0] for shape, at in zip(SHAPES, starts, strict=True)]
    alone = problem.evidence(_NO_PARENT, problem.starts(_NO_PARENT, 1))[0][:, 0, 0]
    alone = logsumexp(alone, axis=1) - np.log(alone.shape[1])
    return Evidence(
        np.stack(tables, 1) - alone.reshape(-1, 1, 1, 1, 1), np.stack(starts, 1), n_rows
    )


def regress(gram: Floats, n_rows: Floats, width: int) -> tuple[Regressions, Regressions]:
    """Fit each arc under its best prior, with the parent and without."""
    problem = _Problem(gram, n_rows, width)
    return problem.best(SHAPES + LONG_SHAPES), problem.best((_NO_PARENT,))


class _Problem:
    """A batch of regressions, ordered as the parent's lags, the child's own, and the target."""

    def __init__(self, gram: Floats, n_rows: Floats, width: int) -> None:
        self.width, self.own = width, gram.shape[1] - width - 1
        order = np.r_[:width, width + 1 : gram.shape[1], width]
        self.gram, self.n_rows = gram[:, order[:, None], order], np.maximum(n_rows, 1)
        self.arcs = np.arange(len(gram))
        diagonal = np.einsum("aii->ai", self.gram)
        diagonal += 1e-13 * diagonal.max(axis=1, keepdims=True) + 1e-100
        # The priors widen with the share that can be explained, or clean data would be misfit.
        left = np.linalg.cholesky(self.gram)[:, -1, -1] ** 2 / diagonal[:, -1]
        spare = 1 - gram.shape[1] / self.n_rows
        self.breadth = np.where(spare > 0.3, np.maximum(0.3 * spare / left, 1), 1)
        self.power = diagonal[:, 0] / self.n_rows, diagonal[:, -1] / self.n_rows
        self.cross = self.gram[:, :width, -1] / np.sqrt(diagonal[:, :1] * diagonal[:, -1:])
        tones = fft.rfft(self.cross, 2 * (_N_TONES - 1) * -(-width // (2 * _N_TONES - 2)))
        self.tone = np.rint(abs(tones).argmax(axis=1) * (_N_TONES - 1) / (tones.shape[1] - 1))

    def starts(self, shape: Shape, count: int) -> Ints:
        """Return the most promising first lags, as if the parent were white."""
        if shape.decay == 1:
            return np.zeros((len(self.arcs), 1), dtype=np.intp)
        lag = np.arange(self.width) - np.arange(self.width)[:, None]
        profile = np.where((lag >= 0) & (lag < shape.n_taps), shape.decay ** abs(lag), 0)
        trust = np.median(self.n_rows) * profile / profile[0].sum()
        promise = self.cross**2 @ (trust / (1 + trust)).T
        return np.argsort(-promise, axis=1, kind="stable")[:, :count]

    def evidence(self, shape: Shape, starts: Ints) -> tuple[Floats, Floats]:
        """Return shape (n_arcs, n_starts, n_gains, own + 1), and the Cholesky factors."""
        n_taps, own = min(shape.n_taps, self.width), self.own
        lags = starts[..., None] + np.arange(n_taps)
        rest = np.broadcast_to(
            np.arange(self.width, self.width + own + 1), (*starts.shape, own + 1)
        )
        index = np.concatenate([np.minimum(lags, self.width - 1), rest], axis=2)
        size = self.gram.shape[1]
        rows = (self.arcs[:, None, None] * size + index) * size
        blocks = self.gram.take(rows[..., None] + index[..., None, :])
        if (outside := lags >= self.width).any():
            blocks[:, :, :n_taps][outside] = 0
            blocks.mT[:, :, :n_taps][outside] = 0

        precision, volume = _precisions(shape._replace(n_taps=n_taps))
        tone = self.tone.astype(np.intp) * (shape.ringing > 0)
        tightness = (self.power[0] / self.breadth)[:, None] / _GAINS
        own_precision = (self.power[1] / self.breadth)[:, None] * 6 * 1.5 ** np.arange(own)
        prior = np.zeros((len(self.arcs), len(_GAINS), *blocks.shape[2:]))
        prior[..., :n_taps, :n_taps] = tightness[..., None, None] * precision[tone][:, None]
        np.einsum("agii->agi", prior)[..., n_taps:-1] = own_precision[:, None]
        factor = np.linalg.cholesky(blocks[:, :, None] + prior[:, None])

        # Leading blocks of one factor give the models with fewer own lags.
        logs = 2 * np.log(np.einsum("...ii->...i", factor))
        cost = (
            logs[..., :n_taps].sum(-1) - (n_taps * np.log(tightness) + volume[tone, None])[:, None]
        )
        added = logs[..., n_taps:-1] - np.log(own_precision)[:, None, None]
        cost = np.cumsum(np.concatenate([cost[..., None], added], axis=-1), axis=-1)
        left = np.cumsum(factor[..., -1, n_taps:][..., ::-1] ** 2, axis=-1)[..., ::-1]
        table = -(cost + self.n_rows[:, None, None, None] * np.log(left)) / 2
        return table - np.log(_N_TONES) * (shape.ringing > 0), factor

    def best(self, shapes: tuple[Shape, ...]) -> Regressions:
        """Return the posterior mean under the prior with the most evidence."""
        n_arcs = len(self.arcs)
        top, weights = np.full(n_arcs, -np.inf), np.zeros((n_arcs, self.gram.shape[1]))
        for shape in shapes:
            n_taps = min(shape.n_taps, self.width)
            starts = self.starts(shape, _N_STARTS if n_taps < 32 else 1)
            table, factor = self.evidence(shape, starts)
            flat = table.reshape(n_arcs, -1)
            better = np.flatnonzero(flat.max(axis=1) > top)
            top = np.maximum(top, flat.max(axis=1))
            choices = np.unravel_index(flat[better].argmax(axis=1), table.shape[1:])
            for arc, start, gain, own in zip(better, *choices, strict=True):
                lower, n = factor[arc, start, gain], n_taps + own
                mean = np.linalg.solve(lower[:n, :n].T, lower[-1, :n])
                taps = weights[arc, starts[arc, start] : self.width][:n_taps]
                weights[arc] = 0
                taps[:] = mean[: len(taps)]
                weights[arc, self.width : self.width + own] = mean[n_taps:]
        weights[:, -1] = -1
        left = np.vecdot(weights, (self.gram @ weights[..., None])[..., 0]) / self.n_rows
        own = np.c_[np.ones(n_arcs), -weights[:, self.width : -1]]
        return Regressions(weights[:, : self.width], own, np.maximum(left, 1e-14))


@cache
def _precisions(shape: Shape) -> tuple[Floats, Floats]:
    """Return the prior's inverse covariance at each tone, and its log-determinant."""
    lag = np.arange(shape.n_taps)
    distance, size = abs(lag - lag[:, None]), shape.decay ** (lag / 2)
    tones = np.linspace(0, np.pi, _N_TONES if shape.ringing else 1)[:, None, None]
    correlation = shape.ringing**distance * np.cos(tones * distance)
    precision = np.linalg.inv(correlation) / np.outer(size, size) * (size @ size)
    return precision, np.linalg.slogdet(precision)[1]
