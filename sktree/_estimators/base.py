"""What the estimators share: the way from the user's data to a recording, in `fit` and after."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._conditioning.conditioner import Conditioner
from .._data.nodes import Nodes
from .._data.readers import read
from .._data.recording import Recording
from .._data.source import Source
from .._data.survey import Survey
from .._structure.network import DirectedNetwork, Network
from .._utils.arrays import Bools, Ints
from .._utils.cluster import workers_for
from .._utils.extras import optional
from .._utils.workers import Workers
from .parameters import check_parameters, check_shape

if TYPE_CHECKING:
    import networkx

_SAME_RATE = 0.1  # by how much new data's sampling rate may differ, as months do
_ROWS_FOR_A_RATE = 32  # with fewer, gaps can pass for a slower rate


class Resamples(NamedTuple):
    """The nodes of a fit, and the edges of each resample as positions among their channels."""

    nodes: Nodes
    edges: Iterator[Ints]


class BaseTree(BaseEstimator, ABC):
    """Base class of the estimators."""

    n_jobs: int | None
    verbose: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def edge_table(self) -> pd.DataFrame:
        """Return one row for each edge."""

    def to_networkx(self) -> networkx.Graph:
        """Return the network as a NetworkX graph, which needs the ``plot`` extra.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            Every channel is a node under its label, even if it has no edge. Confounders are
            not. An edge's attributes are its row of :meth:`edge_table`.
        """
        network, nx = network_of(self), optional("networkx", "plot")
        graph = nx.DiGraph() if isinstance(network, DirectedNetwork) else nx.Graph()
        graph.add_nodes_from(network.nodes.in_graph)
        for row in self.edge_table().to_dict("records"):
            graph.add_edge(row.pop("source"), row.pop("target"), **row)
        return graph

    @abstractmethod
    def _resample(
        self, source: Source, n_resamples: int, rng: np.random.Generator, workers: Workers
    ) -> Resamples:
        """Take the steps of `fit` as far as the tree, and then choose it again and again."""

    def _workers(self, source: Source) -> Workers:
        return workers_for(source.values, self.n_jobs, self.verbose)

    def _read_training_data(self, X: Any) -> Source:
        check_parameters(vars(self))
        source = read(X)
        check_shape(source.values.shape)
        return source

    def _remember(self, source: Source, conditioner: Conditioner, network: Any) -> None:
        """Keep what new data are checked and conditioned by. Nothing may fail after this."""
        validate_data(self, _header(source), skip_check_array=True)
        self._index_fs, self._conditioner, self._network = source.fs, conditioner, network

    def _read_new_data(self, X: Any) -> Source:
        """Read data that must have the columns and the sampling rate seen in `fit`."""
        check_is_fitted(self)
        source, nodes = read(X), self._network.nodes
        header = _header(source)
        # scikit-learn compares the labels only where all are strings.
        compared = hasattr(self, "feature_names_in_") and hasattr(header, "columns")
        if nodes.named and source.named and not compared:
            _check_labels(source.labels, nodes.labels)
        validate_data(self, header, reset=False, skip_check_array=True)
        _check_rate(source, self._index_fs)
        return source

    def _condition_new_data(self, survey: Survey, conditioner: Conditioner) -> Recording:
        nodes = self._network.nodes
        return conditioner.adapted_to(survey, nodes.columns).apply(view_of(survey, nodes))


def find_nodes(source: Source, survey: Survey, is_confounder: Bools) -> Nodes:
    """Decide what each column stands for, and say so if any is left out."""
    nodes = Nodes(source.labels, source.named, is_confounder, survey.varies)
    nodes.check()
    return nodes


def view_of(survey: Survey, nodes: Nodes) -> Recording:
    """Return the channels and confounders of a surveyed recording."""
    columns = nodes.columns
    return replace(
        survey.recording,
        columns=columns,
        n_confounders=len(nodes.confounders),
        gappy=bool(survey.gappy[columns].any()),
    )


def final_step(estimator: Any) -> Any:
    """Return the estimator that ends a Pipeline or won a search, or else the estimator itself."""
    if isinstance(estimator, Pipeline):
        return final_step(estimator[-1])
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_)
    return estimator


def network_of(tree: BaseTree) -> Network:
    """Return what a fitted estimator found."""
    check_is_fitted(tree)
    return tree._network


def _header(source: Source) -> Any:
    """Return something with the input's columns and no data, for scikit-learn to look at."""
    empty = np.empty((0, source.recording.n_columns))
    if source.columns is not None and source.columns.inferred_type == "string":
        return pd.DataFrame(empty, columns=[str(label) for label in source.columns])
    return empty


def _check_labels(labels: pd.Index, seen: pd.Index) -> None:
    for now, then in zip(labels, seen, strict=False):
        if now != then:
            raise ValueError(
                f"The columns of X differ from those seen in fit: {now!r} stands where "
                f"{then!r} stood. Pass the same columns in the same order."
            )


def _check_rate(source: Source, fs: float | None) -> None:
    if fs is None or source.fs is None or source.recording.n_rows < _ROWS_FOR_A_RATE:
        return
    if abs(source.fs / fs - 1) > _SAME_RATE:
        raise ValueError(
            f"X is sampled at {source.fs:g} Hz, but the data in fit were at {fs:g} Hz. "
            "Bring it to that rate with resample."
        )
