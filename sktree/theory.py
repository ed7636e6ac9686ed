"""The paper's bound on the samples needed, and the same number measured by simulation.

The bound is Theorem 3 with its constants worked out. See :doc:`/theory` for the derivation, and
for where it departs from the paper.
"""

from __future__ import annotations

from functools import cache
from math import ceil, inf, log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.base import clone

from ._checks import check_generator, is_between, is_integer, require
from ._graphs.spanning import Bottlenecks, Edges
from ._scoring import edge_recovery_score, final_step
from ._simulator import LTITreeSimulator

__all__ = ["SampleComplexity", "constant", "exponent", "gap", "sample_bound", "sample_complexity"]


class SampleComplexity(NamedTuple):
    """A measured number of samples. A value that was not reached is infinite.

    Attributes
    ----------
    n_samples : float
        The shortest length tried from which on at most `delta` of the fits failed.
    low, high : float
        A 90% interval: the longest length that failed significantly more often than that, and
        the shortest that failed significantly less often.
    """

    n_samples: float
    low: float
    high: float


def gap(simulator: LTITreeSimulator) -> float:
    """Return ξ, the least by which an edge's rate exceeds that of a pair whose path it is on.

    Parameters
    ----------
    simulator : LTITreeSimulator
        The network.

    Returns
    -------
    float
        Nats per sample. It is infinite for two nodes, which have only one tree.
    """
    rates, (parents, children) = simulator.mi_rates, simulator.edges.T
    weakest = Bottlenecks(Edges(simulator.edges, rates[parents, children]).in_order(), len(rates))
    others = ~np.eye(len(rates), dtype=bool)
    others[parents, children] = others[children, parents] = False
    i, j = np.nonzero(np.triu(others))
    return float(np.min(weakest(i, j) - rates[i, j], initial=inf))


def exponent(gamma: ArrayLike, eta: ArrayLike) -> Any:
    """Return φ, the rate at which the chance of an error in one frequency's term falls with L.

    The chance that ``-log(1 - |γ|²) / 4π`` is off by more than η is at most ``exp(-(L - 1) φ)``.

    Parameters
    ----------
    gamma : array-like
        The magnitude of the coherency, not its square: from 0 to below 1.
    eta : array-like
        The tolerance, at least 0.

    Returns
    -------
    float or ndarray
        ``(arccosh(exp(2πη) cosh z) - z)²``, where ``z = arctanh |γ|``.
    """
    size, tolerance = np.abs(gamma), np.asarray(eta)
    require("gamma", gamma, bool(np.all(size < 1)), "below 1 in magnitude")
    require("eta", eta, bool(np.all(tolerance >= 0)), "at least 0")
    z = np.arctanh(size)
    return (np.arccosh(np.exp(2 * np.pi * tolerance) * np.cosh(z)) - z) ** 2


def constant(simulator: LTITreeSimulator) -> float:
    """Return K, the least φ at η = ξ / 4π over all pairs and frequencies.

    Parameters
    ----------
    simulator : LTITreeSimulator
        The network.

    Returns
    -------
    float
        The chance of a wrong tree is at most ``2 M p³ exp(-(L - 1) K)``.
    """
    # φ falls with the coherence, which is highest on an edge.
    highest = np.sqrt(simulator.coherences(4096).max())
    return float(exponent(highest, max(gap(simulator), 0) / (4 * np.pi)))


def sample_bound(simulator: LTITreeSimulator, segment_length: int, delta: float = 0.05) -> float:
    """Return the samples after which the paper's method errs with a chance of at most `delta`.

    Parameters
    ----------
    simulator : LTITreeSimulator
        The network.
    segment_length : int
        M. The bound assumes that it is long enough for the filters. With a shorter one, no
        number of samples may be enough.
    delta : float, default=0.05
        The accepted chance of a wrong tree.

    Returns
    -------
    int or float
        ``M ⌈1 + log(2 M p³ / δ) / K⌉``, or infinity if K is 0.
    """
    require(
        "segment_length", segment_length, is_integer(segment_length, 1), "an integer of at least 1"
    )
    require("delta", delta, is_between(delta, 0, 1), "between 0 and 1")
    needed, rate = log(2 * int(segment_length) * simulator.n_nodes**3 / delta), constant(simulator)
    return segment_length * max(2, ceil(1 + needed / rate)) if rate > 0 else inf


def sample_complexity(
    simulator: LTITreeSimulator,
    estimator: Any,
    delta: float = 0.05,
    *,
    n_trials: int | None = None,
    max_samples: int = 100_000,
    random_state: Any = None,
) -> SampleComplexity:
    """Measure N(p, δ) of equation 2: the samples that an estimator needs for the exact tree.

    Lengths double until the estimator starts to succeed, and then grow in steps of 19%.
    Direction is ignored.

    Parameters
    ----------
    simulator : LTITreeSimulator
        The network.
    estimator : estimator with ``edges_``, or a Pipeline that ends in one
        It is cloned. A recording that it refuses as too short counts as a failure.
    delta : float, default=0.05
        The accepted chance of a wrong tree.
    n_trials : int, default=None
        Recordings at each length. None is ``8 / delta``. Below ``3 / delta``, no length can be
        shown to be enough.
    max_samples : int, default=100_000
        The longest recording to try.
    random_state : int, Generator or RandomState, default=None
        Seeds the recordings.

    Returns
    -------
    SampleComplexity
        `n_samples`, between `low` and `high`.

    Examples
    --------
    >>> from sktree import ChowLiuSpectralTree, LTITreeSimulator
    >>> network, tree = LTITreeSimulator(5, random_state=0), ChowLiuSpectralTree(16, robust=False)
    >>> found = sample_complexity(network, tree, delta=0.2, random_state=0)
    >>> found.low < found.n_samples <= found.high < sample_bound(network, 16, delta=0.2)
    True
    """
    require("delta", delta, is_between(delta, 0, 1), "between 0 and 1")
    trials = ceil(8 / delta) if n_trials is None else n_trials
    require("n_trials", trials, is_integer(trials, 1), "None or an integer of at least 1")
    require("max_samples", max_samples, is_integer(max_samples, 8), "an integer of at least 8")
    rng = check_generator(random_state)
    too_many = stats.binom.isf(0.05, trials, delta) + 1
    few_enough = max(stats.binom.ppf(0.05, trials, delta) - 1, 0)
    lengths = [round(2 ** (k / 4)) for k in range(12, int(4 * np.log2(max_samples)) + 1)]

    @cache
    def failures(n_samples: int) -> int:
        count = 0
        for _ in range(trials):
            try:
                fitted = clone(estimator).fit(simulator.sample(n_samples, random_state=rng))
            except ValueError:
                if n_samples > max_samples / 2:
                    raise
                return max(trials, int(too_many))
            count += edge_recovery_score(simulator.edges, final_step(fitted).edges_) < 1
            if count >= too_many:
                break
        return count

    hopeful = next(
        (k for k in range(0, len(lengths), 4) if failures(lengths[k]) < too_many), len(lengths)
    )
    estimate, low, high = inf, lengths[hopeful - 4] if hopeful else 0, inf
    for n_samples in lengths[max(hopeful - 3, 0) :]:
        count = failures(n_samples)
        estimate = inf if count > delta * trials else min(estimate, n_samples)
        low = n_samples if count >= too_many else low
        if count <= few_enough:
            high = n_samples if stats.binom.cdf(count, trials, delta) <= 0.05 else inf
            break
    return SampleComplexity(estimate, low, high)
