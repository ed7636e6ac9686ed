"""Choose the tree again, by the fit's own rule, from resampled blocks of time.

`group` labels the tree of the fitted forest that each channel is in. Resamples stay within it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.passes import PairGroup, over_pairs
from .._data.recording import Recording
from .._data.runs import Runs
from .._graph.edges import Edges
from .._graph.spanning import kruskal
from .._search.weight import EdgeWeight
from .._spectra.cross_spectra import CrossSpectra
from .._spectra.kernels.integrals import RawRates, raw_rates
from .._spectra.routes import sum_pairs
from .._spectra.segments import Segments
from .._structure.directions.arcs import connect, orient, weigh
from .._structure.directions.candidates import Candidates
from .._structure.tree import SpectralTree
from .._utils.arrays import BLOCK, CHUNK, Floats, Ints
from .._utils.indexing import ceil_div, slices
from .._utils.workers import Workers

# Enough blocks for a steady variance, and few enough that each outlasts the data's memory.
_SPECTRAL_BLOCKS = 64
_DIRECTED_BLOCKS = 16  # fewer, since each reads its past anew
_CONTENDERS_PER_NODE = 64
_TINY = 1e-100  # added to a count, which may be 0


def spectral_resamples(
    tree: SpectralTree, group: Ints, n_resamples: int, rng: np.random.Generator, workers: Workers
) -> Iterator[Ints]:
    """Yield each resample's edges, both ways round."""
    pairs = tree.contenders(_CONTENDERS_PER_NODE).pairs
    pairs = pairs[group[pairs[:, 0]] == group[pairs[:, 1]]]
    for weights in resampled_weights(tree, pairs, n_resamples, rng, workers):
        ranked = pairs[np.argsort(-weights, kind="stable")]
        edges = ranked[kruskal(ranked, tree.segments.n_channels)]
        yield np.concatenate([edges, edges[:, ::-1]])


def directed_resamples(
    screen: SpectralTree,
    candidates: Candidates,
    recording: Recording,
    observed: Floats,
    group: Ints,
    n_resamples: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Iterator[Ints]:
    """Yield each resample's arcs. A drawn block still reads its past from the rows before it."""
    pairs = candidates.pairs.pairs
    candidates = candidates.keep(group[pairs[:, 0]] == group[pairs[:, 1]])
    pairs = candidates.pairs.pairs
    blocks = recording.runs.split(ceil_div(recording.n_rows, _DIRECTED_BLOCKS))
    screenings = resampled_weights(screen, pairs, n_resamples, rng, workers)

    for screening in workers.progress(screenings, n_resamples, "Bootstrap"):
        drawn = np.sort(rng.integers(len(blocks), size=len(blocks)))
        resample = recording.during(Runs.join([blocks[number] for number in drawn]))
        weights = weigh(candidates, resample, observed, workers.quiet())
        chosen = connect(replace(candidates, pairs=Edges(pairs, screening)), weights, screen)
        yield candidates.ends[orient(candidates, weights, chosen, recording.n_channels)]


def resampled_weights(
    tree: SpectralTree, pairs: Ints, n_resamples: int, rng: np.random.Generator, workers: Workers
) -> Floats:
    """Weigh pairs in each resample, shape (n_resamples, n_pairs).

    Sums add up, so a resample only gives each block's sums a new share. The shares are Dirichlet,
    not whole numbers, so that a short recording never shrinks to a single segment.
    """
    segments = tree.segments
    in_blocks = partial(Segments.split, most=ceil_div(segments.count, _SPECTRAL_BLOCKS))
    n_blocks = len(in_blocks(segments))
    shares = rng.dirichlet(np.ones(n_blocks), n_resamples)
    n_frequencies = len(tree.plan.bins)
    groups = over_pairs(
        _sum_block,
        segments,
        pairs,
        workers,
        "Blocks",
        chunks=in_blocks,
        group_size=2 * CHUNK // (n_blocks * n_frequencies),
        finish=partial(CrossSpectra.combine, partial(np.stack, axis=-2)),
    )

    weights: list[Floats] = []
    n_done = 0
    for blocks in groups:
        n_pairs = blocks.count.shape[1]
        ends = pairs[n_done : n_done + n_pairs]
        jobs = [
            partial(_reweigh, blocks.keep(part), ends[part], shares, tree.weight)
            for part in slices(n_pairs, BLOCK // (n_resamples * n_frequencies))
        ]
        weights.extend(workers.run(jobs, "Bootstrap"))
        n_done += n_pairs
    return np.hstack([np.empty((n_resamples, 0)), *weights])


def _sum_block(block: Segments, group: PairGroup) -> list[CrossSpectra]:
    """Return a list, so that adding the blocks up collects them."""
    return [sum_pairs(block, group)]


def _reweigh(blocks: CrossSpectra, pairs: Ints, shares: Floats, weight: EdgeWeight) -> Floats:
    """Weigh sums whose last two axes are the block and the pair. Returns (resample, pair)."""
    resampled = blocks.map(partial(np.matmul, shares))
    effective_count = resampled.count**2 / (shares**2 @ blocks.count + _TINY)  # Kish's
    raw = RawRates(raw_rates(resampled, weight.plan), blocks.count.sum(axis=0))
    return weight(raw, pairs[:, 0], pairs[:, 1], effective_count)
