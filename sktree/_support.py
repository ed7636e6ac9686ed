"""How sure each edge is, by a block bootstrap."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ._arrays import Floats, Ints, slices, to_host
from ._checks import check_generator, is_integer, require
from ._chow_liu import ChowLiuSpectralTree
from ._cluster import workers_for
from ._directed import DirectedFit, DirectedLTITree
from ._direction.arcs import weigh
from ._graphs.arborescence import arborescence
from ._graphs.spanning import components, kruskal
from ._recording import BLOCK, CHUNK
from ._runs import Runs
from ._spectra.fourier import n_segments
from ._spectra.plan import Plan
from ._spectra.rates import raw_rates
from ._spectra.sums import Sums
from ._spectra.tiles import chunk_pair_sums
from ._spectral import SpectralTree
from ._workers import Job, Workers

_N_BLOCKS = 64
_PER_NODE = 64  # pairs that are resampled


def edge_support(
    estimator: Any, X: Any, *, n_resamples: int = 200, random_state: Any = None
) -> Any:
    """Count how often each pair is an edge when blocks of time are resampled.

    A clone of the estimator is fitted once, and its conditioning and segment length are kept.
    Pairs too weak for any resample to choose are skipped. With `alpha`, resamples rewire each
    tree of the fitted forest, and don't test significance again.

    Parameters
    ----------
    estimator : ChowLiuSpectralTree, DirectedLTITree, or a Pipeline that ends in one
        It need not be fitted, and is not changed.
    X : array-like of shape (n_samples, n_channels), or trials
        The recordings.
    n_resamples : int, default=200
        For :class:`DirectedLTITree`, each costs about as much as a fit.
    random_state : int, Generator or RandomState, default=None
        Seeds the resampling.

    Returns
    -------
    ndarray or DataFrame of shape (n_channels, n_channels)
        Fractions from 0 to 1, under the columns' labels if X has them. It is symmetric, except
        that for :class:`DirectedLTITree` the row is the parent and the column the child.

    Examples
    --------
    >>> from sktree import ChowLiuSpectralTree, LTITreeSimulator
    >>> X = LTITreeSimulator(3, topology="chain", random_state=0).sample(4000)
    >>> edge_support(ChowLiuSpectralTree(), X, random_state=0)
    array([[0., 1., 0.],
           [1., 0., 1.],
           [0., 1., 0.]])
    """
    require("n_resamples", n_resamples, is_integer(n_resamples, 1), "an integer of at least 1")
    rng, model = check_generator(random_state), clone(estimator)
    while isinstance(model, Pipeline):
        X, model = model[:-1].fit_transform(X) if len(model) > 1 else X, model[-1]
    known = isinstance(model, ChowLiuSpectralTree | DirectedLTITree)
    require("estimator", estimator, known, "one of sktree's trees, or a Pipeline that ends in one")
    if isinstance(model, ChowLiuSpectralTree):
        model.set_params(store_rates=True)
    fit = model._fit(X)

    n_columns, columns = model.n_features_in_, model._channels.columns
    group = components(to_host(model.edges_), n_columns)[columns]
    support = np.zeros((n_columns, n_columns))
    with workers_for(fit.recording, model.n_jobs, model.verbose) as workers:
        if isinstance(fit, DirectedFit):
            trees = _directed_trees(fit, group, n_resamples, rng, workers)
        else:
            trees = _spectral_trees(fit, model.robust, group, n_resamples, rng, workers)
        for edges in trees:
            support[*columns[edges].T] += 1
    support /= n_resamples
    return (
        pd.DataFrame(support, model._channels.labels, model._channels.labels)
        if model._channels.named
        else support
    )


def _spectral_trees(
    fit: SpectralTree,
    debias: bool,
    group: Ints,
    n_resamples: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Iterator[Ints]:
    """Yield each resample's edges, both ways round.

    Sums add up, so a resample only weights each block's sums anew. The weights are Dirichlet,
    not whole numbers, so that a short recording never shrinks to a single segment.
    """
    plan, recording = fit.plan, fit.recording
    pairs = fit.contenders(_PER_NODE)
    pairs = pairs[group[pairs[:, 0]] == group[pairs[:, 1]]]
    count = n_segments(recording, plan)
    in_blocks = recording.runs.split(-(-count // _N_BLOCKS), plan.length, plan.step)
    weights = rng.dirichlet(np.ones(len(in_blocks)), n_resamples)
    rates = np.empty((n_resamples, len(pairs)))
    for some in slices(len(pairs), 2 * CHUNK // (len(in_blocks) * len(plan.bins))):
        channels, local = np.unique(pairs[some], return_inverse=True)
        view, local = recording.select(channels), local.reshape(-1, 2)
        jobs: list[Job] = [
            partial(chunk_pair_sums, view.during(runs), local, some, plan) for runs in in_blocks
        ]
        found = [vars(sums).values() for sums in workers.run(jobs, "Blocks")]
        stacked = Sums(*[np.stack(part, axis=-2) for part in zip(*found, strict=True)])
        jobs = [
            partial(_resampled_rates, stacked.keep(few), weights, plan, debias)
            for few in slices(len(local), BLOCK // (n_resamples * len(plan.bins)))
        ]
        rates[:, some] = np.concatenate(list(workers.run(jobs, "Bootstrap")), axis=1)
    if recording.observed is not None:
        rates /= recording.observed[pairs].prod(axis=1)
    for resample in rates:
        ordered = pairs[np.argsort(-resample, kind="stable")]
        edges = ordered[kruskal(ordered, recording.n_channels)]
        yield np.r_[edges, edges[:, ::-1]]


def _resampled_rates(blocks: Sums, weights: Floats, plan: Plan, debias: bool) -> Floats:
    """Weight sums whose last two axes are the block and the pair. Returns (resample, pair)."""
    sums = Sums(*[weights @ part for part in vars(blocks).values()])
    effective = sums.count**2 / (weights**2 @ blocks.count + 1e-100)
    return raw_rates(sums, plan) - debias * plan.bias(effective)


def _directed_trees(
    fit: DirectedFit, group: Ints, n_resamples: int, rng: np.random.Generator, workers: Workers
) -> Iterator[Ints]:
    """Yield each resample's edges. A drawn block still reads its past from the rows before it."""
    candidates, recording = fit
    allowed = np.flatnonzero(group[candidates.ends[:, 0]] == group[candidates.ends[:, 1]])
    in_blocks = recording.runs.split(-(-recording.runs.n_rows // (_N_BLOCKS // 4)))
    for drawn in rng.integers(len(in_blocks), size=(n_resamples, len(in_blocks))):
        fields = zip(*[vars(in_blocks[k]).values() for k in np.sort(drawn)], strict=True)
        weights = weigh(candidates, recording.during(Runs(*map(np.concatenate, fields))), workers)
        ends = candidates.ends[allowed]
        yield ends[arborescence(ends, weights[allowed], recording.n_channels)]
