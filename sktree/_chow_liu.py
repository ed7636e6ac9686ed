"""The estimator for the undirected tree."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ._arrays import Floats, Ints, beside, to_host
from ._base import BaseTree, usable_columns
from ._checks import check_band, check_confounders, check_parameters, check_shape, is_word
from ._cluster import workers_for
from ._conditioning.apply import center
from ._conditioning.learn import whiten
from ._graphs.spanning import Edges, prim
from ._input.read import Source, read
from ._input.survey import inspect
from ._recording import Recording
from ._report.edges import held_out_gain
from ._report.significance import gaussian_p_values
from ._report.tables import Deferred, Report
from ._spectra.fourier import n_segments
from ._spectra.plan import Plan
from ._spectra.segments import first_segments, open_lengths
from ._spectra.selection import Choices, choose
from ._spectral import SpectralTree, find_tree, keep_if_small, warn_of_oddities
from ._workers import Workers


class ChowLiuSpectralTree(BaseTree):
    """Find the tree that best explains how a set of time series depend on each other.

    Every pair of channels is weighed by its mutual-information rate, the mean over frequency
    of ``-log(1 - coherence) / 2``, and the maximum spanning tree is kept [1]_. Delays and
    filters between channels don't matter, and neither do their units. NaN is a missing value.

    Parameters
    ----------
    segment_length : int or "auto", default="auto"
        Rows in a segment, the paper's M. It should be several times the longest delay.
        "auto" picks a power of two from the data, unless `n_segments` is set.
    n_segments : int, default=None
        The paper's L. Alone, it sets ``segment_length = n_samples // n_segments``. Only the
        first ``n_segments * segment_length`` rows are used.
    window : str, tuple or "auto", default="auto"
        Any window of :func:`scipy.signal.get_window`. "auto" is a boxcar (Bartlett's method),
        or Hann if `robust` is set and the boxcar's leakage would cap an edge's coherence.
    overlap : float or "auto", default="auto"
        The fraction of a segment that the next one shares. "auto" is 0 for a boxcar and 0.5
        for any other window.
    robust : bool, default=True
        Whiten each channel, clip wild values and remove the rates' bias, so that drift, hum
        and spikes do no harm. False is the paper as published, on mean-removed data.
    fs : float, default=None
        The sampling rate. None takes it, in hertz, from a time index if there is one.
    band : (low, high) or list of them, default=None
        The frequencies that count: in the units of the sampling rate where that is known, else
        in cycles per sample. None is all.
    confounders : list of str or int, default=None
        Columns whose effect is removed from all others, and which are left out of the tree.
        Strings are labels and integers are positions.
    coupling : {"total", "lagged"}, default="total"
        "lagged" counts only what instantaneous mixing can't explain.
    alpha : float, default=None
        Keep only edges with a p-value up to this, which gives a forest. The chance of any link
        between independent channels is then at most `alpha`. None keeps a spanning tree.
    store_rates : bool, default=True
        False keeps no matrix of all pairs. The tree is the same. It is required above 32,768
        channels.
    n_jobs : int, default=None
        Threads to use. None and -1 are as many as BLAS is allowed, -2 is one fewer.
    verbose : int, default=0
        1 shows progress bars, which needs the ``progress`` extra.

    Attributes
    ----------
    edges_ : ndarray of shape (n_edges, 2)
        Column positions, the lower first. The strongest edge comes first.
    mi_rates_ : ndarray or sparse array of shape (n_channels, n_channels)
        Symmetric rates in nats per sample, with a zero diagonal. Without `store_rates` it is
        sparse, and holds only the edges.
    segment_length_ : int
        The segment length used.
    n_segments_ : int
        The number of segments averaged, overlapping ones included.
    window_ : str or tuple
        The window used.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if all are strings.

    See Also
    --------
    DirectedLTITree : Also finds directions and filters, from fewer samples.

    References
    ----------
    .. [1] V. Y. F. Tan and A. S. Willsky, "Sample Complexity for Topology Estimation in
       Networks of LTI Systems".

    Examples
    --------
    >>> from sktree import ChowLiuSpectralTree, LTITreeSimulator
    >>> X = LTITreeSimulator(4, topology="chain", random_state=0).sample(2000, random_state=0)
    >>> sorted(ChowLiuSpectralTree().fit(X).edges_.tolist())
    [[0, 1], [1, 2], [2, 3]]
    """

    _graph_class = "Graph"

    def __init__(
        self,
        segment_length: int | Literal["auto"] = "auto",
        *,
        n_segments: int | None = None,
        window: Any = "auto",
        overlap: float | Literal["auto"] = "auto",
        robust: bool = True,
        fs: float | None = None,
        band: Any = None,
        confounders: Any = None,
        coupling: Literal["total", "lagged"] = "total",
        alpha: float | None = None,
        store_rates: bool = True,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.segment_length = segment_length
        self.n_segments = n_segments
        self.window = window
        self.overlap = overlap
        self.robust = robust
        self.fs = fs
        self.band = band
        self.confounders = confounders
        self.coupling = coupling
        self.alpha = alpha
        self.store_rates = store_rates
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.array_api_support = True
        return tags

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the tree.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            Rows are time. Trials are a list of such arrays or frames, or an array of shape
            (n_trials, n_samples, n_channels). A memmap is read in chunks, and a Dask array
            where it lives.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X)
        return self

    def score(self, X: Any, y: None = None) -> float:
        """Return the log-likelihood that the tree gains over independent channels on new data.

        Scores compare segment lengths, segment counts and windows. They don't compare `robust`
        on and off, because shared hum and drift predict well, nor different bands.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            Held-out data, of any length.
        y : None
            Ignored.

        Returns
        -------
        float
            Nats per sample. Higher is better, and noise scores 0 or less.
        """
        source, report, channels = self._read_new(X), self._report, self._channels
        with workers_for(source.recording, self.n_jobs) as workers:
            robust = channels.conditioning.filters is not None
            recording = channels.prepare(source, workers, drop_stalls=robust)
            pairs = np.searchsorted(recording.columns[: recording.n_channels], report.tree.pairs)
            return held_out_gain(recording, report.plan, pairs, report.sums, workers)

    def edge_table(self) -> pd.DataFrame:
        """Describe each edge, in the order of `edges_`.

        Returns
        -------
        DataFrame
            source, target
                The channels' labels. The source leads.
            mi_rate
                Nats per sample.
            p_value
                Whether the two depend on each other at all, corrected for the search over all
                pairs. It doesn't say whether they are neighbours.
            margin, runner_up
                The rate lost by swapping in the best other pair that would reconnect the tree,
                and that pair. It is None where no pair with a positive rate would.
            delay, delay_se
                By how much the target lags, and the standard error: in seconds where the
                sampling rate is known, else in samples.
        """
        check_is_fitted(self)
        rivals = self._rivals
        if rivals is None:
            rivals = prim(to_host(self.mi_rates_), without=self._report.tree.pairs)
        return self._report.table(rivals)

    def edge_spectra(self) -> pd.DataFrame:
        """Describe each edge at each frequency.

        Returns
        -------
        DataFrame
            One row for each edge and `frequency`, with `source` and `target` as in
            :meth:`edge_table`. `coherence` is squared. `gain` and `phase` (radians) are those
            of the filter that best predicts the target from the source, in their own units.
        """
        check_is_fitted(self)
        return self._report.spectra()

    def _fit(self, X: Any) -> SpectralTree:
        check_parameters(vars(self))
        source = read(X)
        confounders = check_confounders(self.confounders, source.labels)
        remedy = "set store_rates=False" if self.store_rates else None
        check_shape(source.recording.values.shape, remedy)
        with workers_for(source.recording, self.n_jobs, self.verbose) as workers:
            conditioned, choices = self._prepare(source, confounders, workers)
            recording = keep_if_small(conditioned, workers) if self.robust else conditioned
            found = find_tree(recording, choices, self.robust, self.store_rates, workers)
            significance = self._significance(found, workers)
        warn_of_oddities(found, source, conditioned.columns)
        self._remember(source, conditioned, confounders, found.recording.gains)
        self._store(found, significance, source)
        return found

    def _prepare(
        self, source: Source, confounders: Ints, workers: Workers
    ) -> tuple[Recording, Choices]:
        """Return the rows and channels in use with their conditioning, and the open plans."""
        plan, taper_overlap = self._settled(source)
        found = inspect(source, workers, drop_stalls=self.robust)
        length = None if self.segment_length == "auto" else int(self.segment_length)
        if self.n_segments is not None:
            runs, length = first_segments(found.recording.runs, length, self.n_segments)
            found = found.during(runs, workers)
        columns, n_confounders = usable_columns(source, found, confounders)
        plan = replace(plan, n_confounders=n_confounders)
        recording = center(found, columns, n_confounders)
        choices = Choices(plan, open_lengths(recording, plan, length), taper_overlap)
        if self.robust:
            return whiten(recording, found, "shared" if plan.lagged else "each", workers), choices
        # The mean to remove is that of the rows in segments, so the plan comes first.
        plan = choose(recording, choices, workers)
        runs = recording.runs.cover(slice(0, n_segments(recording, plan)), plan.length, plan.step)
        recording = center(found.during(runs, workers), columns, n_confounders)
        return recording, Choices(plan, [plan.length], None)

    def _settled(self, source: Source) -> tuple[Plan, float | None]:
        """Return the plan as far as the parameters fix it, and a Hann window's overlap if open."""
        free = is_word(self.window, "auto")
        window = "boxcar" if free else self.window
        tapered = 0.5 if self.overlap == "auto" else float(self.overlap)
        flat = np.ptp(Plan(16, window).taper) == 0
        overlap = 0.0 if flat and self.overlap == "auto" else tapered
        bands = check_band(self.band, self.fs or source.fs)
        plan = Plan(1, window, overlap, bands, self.coupling == "lagged")
        return plan, tapered if free and self.robust else None

    def _significance(self, found: SpectralTree, workers: Workers) -> Deferred:
        if not self.robust:
            return Deferred(partial(gaussian_p_values, found.sums, found.plan, found.n_tests))
        test = found.p_values(found.tree.pairs, found.sums)
        if self.alpha is None and found.recording.conditioning is None:
            # The samples are this fit's own small copy, so the test can wait until it is wanted.
            return Deferred(partial(_run, test, self.n_jobs))
        return Deferred(test(workers))

    def _store(self, found: SpectralTree, significance: Deferred, source: Source) -> None:
        tree, sums, values = found.tree, found.sums, source.recording.values
        if self.alpha is not None:
            kept = significance() <= self.alpha
            tree, significance = tree.keep(kept), Deferred(significance()[kept])
            sums = sums.keep(kept)
        filters = self._channels.conditioning.polynomials()[tree.pairs.T]
        tree = Edges(self._channels.columns[tree.pairs], np.maximum(tree.weights, 0))
        fs = self.fs or source.fs or 1.0
        labels = self._channels.labels
        self._report = Report(tree, sums, filters, significance, found.plan, fs, labels)

        if isinstance(found.others, Edges):
            self._rivals: Edges | None = Edges(
                self._channels.columns[found.others.pairs], found.others.weights
            )
            half = coo_array((tree.weights, tuple(tree.pairs.T)), shape=(len(labels),) * 2)
            self.mi_rates_ = (half + half.T).tocsr()
        else:
            self._rivals = None
            self.mi_rates_ = beside(
                values, _all_columns(found.others, self._channels.columns, len(labels))
            )
        self.edges_ = beside(values, tree.pairs.copy())
        self.segment_length_ = found.plan.length
        self.n_segments_ = n_segments(found.recording, found.plan)
        self.window_ = found.plan.window


def _run(test: Any, n_jobs: int | None) -> Floats:
    with Workers(n_jobs) as workers:
        return test(workers)


def _all_columns(weights: Floats, columns: Ints, n_columns: int) -> Floats:
    """Floor the channels' weights at 0, in place, and give the other columns 0."""
    np.maximum(weights, 0, out=weights)
    if len(weights) == n_columns:
        return weights
    rates = np.zeros((n_columns, n_columns))
    rates[np.ix_(*[columns[: len(weights)]] * 2)] = weights
    return rates
