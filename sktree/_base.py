"""What both estimators share: the user's labels, and the way from input to a recording."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Ints, optional
from ._checks import warn
from ._conditioning import Conditioning, carry_over
from ._input import Source, read
from ._recording import Recording
from ._survey import Survey, inspect
from ._workers import Workers

if TYPE_CHECKING:
    import networkx


class BaseTree(BaseEstimator):
    """Base class of the estimators."""

    _graph_class: str
    _labels: pd.Index
    _nodes: pd.Index  # the labels, less those of confounders
    _named: bool
    _columns: Ints  # the channels in use, then the confounders
    _n_confounders: int
    _conditioning: Conditioning

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def edge_table(self) -> pd.DataFrame:
        """Return one row for each edge."""
        raise NotImplementedError

    def to_networkx(self) -> networkx.Graph:
        """Return the network as a NetworkX graph, which needs the ``plot`` extra.

        Returns
        -------
        networkx.Graph or networkx.DiGraph
            Every channel is a node under its label, even if it has no edge. Confounders are
            not. An edge's attributes are its row of :meth:`edge_table`.
        """
        table = self.edge_table()
        graph = getattr(optional("networkx", "plot"), self._graph_class)()
        graph.add_nodes_from(self._nodes)
        for row in table.to_dict("records"):
            graph.add_edge(row.pop("source"), row.pop("target"), **row)
        return graph

    def _remember(self, source: Source, recording: Recording, confounders: Ints) -> None:
        """Record the input's columns and conditioning. Nothing may fail after this."""
        assert recording.conditioning is not None
        validate_data(self, _header(source), skip_check_array=True)
        self._labels, self._named = source.labels, source.columns is not None
        self._columns, self._n_confounders = recording.columns, recording.n_confounders
        self._nodes, self._conditioning = source.labels.delete(confounders), recording.conditioning

    def _read_new(self, X: Any) -> Source:
        """Read data that must have the columns, and the sampling rate, seen in `fit`."""
        check_is_fitted(self)
        source = read(X)
        validate_data(self, _header(source), reset=False, skip_check_array=True)
        if self._named and source.columns is not None and not source.labels.equals(self._labels):
            differ = np.flatnonzero(np.array(list(map(_differ, source.labels, self._labels))))
            raise ValueError(
                f"The columns of X differ from those seen in fit: {source.name(differ)} "
                f"stands where {self._labels[differ[:10]].tolist()} stood. "
                "Pass the same columns in the same order."
            )
        return source

    def _condition_new(self, source: Source, workers: Workers, drop_stalls: bool) -> Recording:
        """Give new data the conditioning that was learned in `fit`."""
        found = inspect(source, workers, drop_stalls)
        return carry_over(self._conditioning, found, self._columns, self._n_confounders)


def usable_columns(source: Source, found: Survey, confounders: Ints) -> tuple[Ints, int]:
    """Return the channels that vary, then the confounders that do, and the latter's number."""
    varies = found.varies
    channels = np.delete(np.arange(len(varies)), confounders)
    if not varies[channels].any():
        raise ValueError("Every channel of X is constant or empty, so there is nothing to connect.")
    if not varies.all():
        warn(f"Left out as constant or empty: {source.name(np.flatnonzero(~varies))}.")
    confounders = confounders[varies[confounders]]
    return np.concatenate([channels[varies[channels]], confounders]), len(confounders)


def _header(source: Source) -> Any:
    """Return something with the input's columns and no data, for scikit-learn to look at."""
    empty = np.empty((0, len(source.labels)))
    if source.columns is not None and source.columns.inferred_type == "string":
        return pd.DataFrame(empty, columns=[str(label) for label in source.columns])
    return empty


def _differ(a: Any, b: Any) -> bool:
    return bool(a != b)
