"""The estimator for the directed tree."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._arrays import Floats, Ints
from ._base import BaseTree, usable_columns
from ._checks import check_parameters, check_shape
from ._cluster import workers_for
from ._conditioning.apply import center
from ._conditioning.learn import whiten
from ._direction.arcs import (
    Candidates,
    confidence,
    connect,
    find_candidates,
    fit_predictors,
    orient,
    weigh,
)
from ._direction.prediction import errors, log_density
from ._input.read import Source, read
from ._input.survey import inspect
from ._recording import Recording
from ._spectra.plan import Plan
from ._spectra.segments import open_lengths
from ._spectra.selection import Choices
from ._spectral import find_tree, keep_if_small, warn_of_oddities


class DirectedFit(NamedTuple):
    """The steps of a fit that a bootstrap starts from."""

    candidates: Candidates
    recording: Recording


class DirectedLTITree(OneToOneFeatureMixin, TransformerMixin, BaseTree):
    """Find which channel drives which, and through what filter.

    Each channel is modelled as a causal filter of at most one parent, plus its own noise. A
    spectral fit picks a few candidates for each channel, Bayesian evidence weighs them, and the
    heaviest directed tree is kept. NaN is a missing value.

    Parameters
    ----------
    max_lag : int or "auto", default="auto"
        The longest lag, in rows, at which a parent can act. "auto" takes it from the data.
    fs : float, default=None
        The sampling rate. None takes it, in hertz, from a time index if there is one.
    alpha : float, default=None
        Keep only edges that are significant at this level, which gives a forest. The chance of
        any link between independent channels is then at most `alpha`.
    n_jobs : int, default=None
        Threads to use. None and -1 are as many as BLAS is allowed, -2 is one fewer.
    verbose : int, default=0
        1 shows progress bars, which needs the ``progress`` extra.

    Attributes
    ----------
    edges_ : ndarray of shape (n_edges, 2)
        (parent, child) column positions. The strongest edge comes first.
    parents_ : ndarray of shape (n_channels,)
        Each column's parent, or -1 for a root.
    filters_ : dict
        ``{(parent, child): (b, a)}`` in the channels' own units, as
        :func:`scipy.signal.lfilter` and :class:`LTITreeSimulator` take them.
    max_lag_ : int
        The longest lag that was searched.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if all are strings.

    See Also
    --------
    ChowLiuSpectralTree : Assumes no direction, and so allows merging flows and two-way links.

    Examples
    --------
    >>> from sktree import DirectedLTITree, LTITreeSimulator
    >>> network = LTITreeSimulator(4, topology="chain", filters="delay", random_state=0)
    >>> DirectedLTITree().fit(network.sample(500)).parents_.tolist()
    [-1, 0, 1, 2]
    """

    _graph_class = "DiGraph"

    def __init__(
        self,
        max_lag: int | Literal["auto"] = "auto",
        *,
        fs: float | None = None,
        alpha: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.max_lag = max_lag
        self.fs = fs
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the directed tree and its filters.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            As for :meth:`ChowLiuSpectralTree.fit`.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X)
        return self

    def transform(self, X: Any) -> Any:
        """Return what each channel's own past and its parent do not explain.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            Recordings of the same channels.

        Returns
        -------
        ndarray, or a list of them, of the shape of X
            Prediction errors in standard deviations, so that they are white with variance 1
            while the network is as it was in `fit`. Missing values stay missing, and a column
            that was constant in `fit` gives 0.
        """
        source = self._read_new(X)
        return source.like_input(self._errors(source, fill=0.0)[0])

    def score_samples(self, X: Any) -> Any:
        """Return each row's log-likelihood, given the rows before it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            Recordings of the same channels.

        Returns
        -------
        ndarray of shape (n_samples,), or one for each trial
            The Gaussian log-density of the row's observed values, or NaN if it has none.
        """
        source = self._read_new(X)
        density = log_density(*self._errors(source, fill=np.nan))
        density[:, self._channels.columns] += np.log(
            self._channels.conditioning.polynomials()[:, 0]
        )
        total = np.where(np.isnan(density).all(axis=1), np.nan, np.nansum(density, axis=1))
        return source.like_input(total)

    def score(self, X: Any, y: None = None) -> float:
        """Return the log-likelihood that the tree gains over independent channels on new data.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels), or trials
            Held-out data. Wild values are clipped, as in `fit`.
        y : None
            Ignored.

        Returns
        -------
        float
            Nats per sample. Higher is better, and noise scores 0 or less.
        """
        source = self._read_new(X)
        with workers_for(source.recording, self.n_jobs) as workers:
            recording = self._channels.prepare(source, workers, drop_stalls=True)
            joint, alone = (
                sum(np.nansum(log_density(*part)) for part in errors(recording, model, workers))
                for model in (self._joint, self._alone)
            )
        return float(joint - alone) / recording.runs.n_rows

    def edge_table(self) -> pd.DataFrame:
        """Describe each edge, in the order of `edges_`.

        Returns
        -------
        DataFrame
            source, target
                The labels of the parent and the child.
            information_rate
                What the parent adds to the child's own past, in nats per sample.
            delay
                The lag of the filter's largest tap: in seconds where the sampling rate is
                known, else in samples.
            direction_confidence
                The chance that the edge points the right way. It is about 0.5 where the pair
                shows no lag, and below where the pair alone would point the other way.
        """
        check_is_fitted(self)
        return self._table.copy()

    def _fit(self, X: Any) -> DirectedFit:
        check_parameters(vars(self))
        source, none = read(X), np.empty(0, dtype=np.intp)
        check_shape(source.recording.values.shape, "use ChowLiuSpectralTree(store_rates=False)")
        with workers_for(source.recording, self.n_jobs, self.verbose) as workers:
            found = inspect(source, workers, drop_stalls=True)
            centered = center(found, *usable_columns(source, found, none))
            white, mild = (whiten(centered, found, kind, workers) for kind in ("each", "mild"))
            screen = find_tree(
                keep_if_small(white, workers), self._choices(white), True, True, workers
            )
            max_lag = self._max_lag(screen.plan, white)
            recording = keep_if_small(mild, workers)
            arcs = find_candidates(screen, max_lag, workers)
            weights = weigh(arcs, recording, workers)
            chosen = connect(arcs, weights, screen)
            if self.alpha is not None:
                test = screen.p_values(np.sort(arcs.ends[chosen]), arcs.spectra(chosen))
                chosen = chosen[test(workers) <= self.alpha]
            chosen = orient(arcs, weights, chosen, recording.n_channels)
            predictors = fit_predictors(arcs, chosen, recording, max_lag, workers)
        assert white.conditioning is not None
        sure = confidence(arcs, weights, chosen, screen, white.conditioning.polynomials())
        warn_of_oddities(screen, source, white.columns)
        self._remember(source, mild, none)
        self._joint, self._alone = predictors
        self._store(arcs.ends[chosen], weights[chosen] / white.runs.n_rows, sure, source)
        self.max_lag_ = max_lag
        return DirectedFit(arcs, recording)

    def _choices(self, recording: Recording) -> Choices:
        """Return the screen's plans. Its segments should be long enough to show any delay."""
        plan = Plan(1, "hann", 0.5) if recording.runs.length.max() >= 32 else Plan(1)
        lengths = open_lengths(recording, plan, None)
        least = 64 if self.max_lag == "auto" else max(16, 3 * int(self.max_lag))
        return Choices(plan, [n for n in lengths if n >= least] or lengths[-1:], None)

    def _max_lag(self, plan: Plan, recording: Recording) -> int:
        longest = int(recording.runs.length.max())
        if self.max_lag == "auto":
            return min(max(plan.length // 2, 128) - 1, longest // 3)
        if self.max_lag >= longest:
            raise ValueError(
                f"max_lag={self.max_lag} is too long for an unbroken stretch of {longest} rows. "
                f"The largest max_lag that works is {longest - 1}."
            )
        return int(self.max_lag)

    def _store(self, edges: Ints, rates: Floats, sure: Floats, source: Source) -> None:
        model, children, conditioning = (
            self._joint,
            edges[:, 1],
            self._channels.conditioning.polynomials(),
        )
        self.edges_ = self._channels.columns[edges]
        self.parents_ = np.full(self.n_features_in_, -1)
        self.parents_[self.edges_[:, 1]] = self.edges_[:, 0]
        self.filters_ = {
            (parent, child): model.transfer(channel, conditioning)
            for (parent, child), channel in zip(self.edges_.tolist(), children, strict=True)
        }
        delay = model.first[children] + abs(model.taps[children]).argmax(axis=1)
        self._table = pd.DataFrame(
            {
                "source": self._channels.labels[self.edges_[:, 0]],
                "target": self._channels.labels[self.edges_[:, 1]],
                "information_rate": np.maximum(rates, 0),
                "delay": delay / (self.fs or source.fs or 1.0),
                "direction_confidence": sure,
            }
        )

    def _errors(self, source: Source, fill: float) -> Floats:
        """Return `errors` for every row and column, with `fill` in the columns left out."""
        result = np.full((2, *source.recording.values.shape), np.nan)
        result[:, :, np.setdiff1d(source.recording.columns, self._channels.columns)] = fill
        with workers_for(source.recording, self.n_jobs) as workers:
            recording = self._channels.prepare(source, workers, drop_stalls=False)
            assert recording.conditioning is not None
            unclipped = replace(recording.conditioning, bounds=None)
            recording, rows = replace(recording, conditioning=unclipped), recording.runs.rows()
            for part in errors(recording, self._joint, workers):
                result[:, rows[: part.shape[1], None], self._channels.columns] = part
                rows = rows[part.shape[1] :]
        return result
