"""What both estimators share: the user's columns, and the way from new data to a recording."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._arrays import Floats, Ints, optional
from ._checks import warn
from ._conditioning.apply import Conditioning
from ._input.read import Source, read
from ._input.survey import Survey, inspect
from ._recording import Recording
from ._workers import Workers

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True)
class Channels:
    """The columns that a fit saw, and what it did to them.

    Attributes
    ----------
    labels : Index
        Of all columns.
    named : bool
        Whether the labels are the user's own, and not just positions.
    nodes : Index
        The labels, less those of the confounders.
    fs : float or None
        The sampling rate that the index gave.
    columns, n_confounders, conditioning, gains
        As in the fitted `Recording`.
    """

    labels: pd.Index
    named: bool
    nodes: pd.Index
    fs: float | None
    columns: Ints
    n_confounders: int
    conditioning: Conditioning
    gains: Floats | None

    def prepare(self, source: Source, workers: Workers, drop_stalls: bool) -> Recording:
        """Give new data the training data's conditioning. Only a trial's offset is its own."""
        found, conditioning = inspect(source, workers, drop_stalls), self.conditioning
        if len(found.mean) > 1 or conditioning.center.shape[1] > 1:
            center = np.nan_to_num(found.mean[:, self.columns] * conditioning.scale).T
            conditioning = replace(conditioning, center=center)
        return replace(
            found.recording,
            columns=self.columns,
            n_confounders=self.n_confounders,
            conditioning=conditioning,
            gappy=found.gappy[self.columns].any() or conditioning.taps is not None,
            gains=self.gains,
        )


class BaseTree(BaseEstimator, ABC):
    """Base class of the estimators."""

    _graph_class: str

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
        table = self.edge_table()
        graph = getattr(optional("networkx", "plot"), self._graph_class)()
        graph.add_nodes_from(self._channels.nodes)
        for row in table.to_dict("records"):
            graph.add_edge(row.pop("source"), row.pop("target"), **row)
        return graph

    def _remember(
        self, source: Source, recording: Recording, confounders: Ints, gains: Floats | None = None
    ) -> None:
        """Record the input's columns and conditioning. Nothing may fail after this."""
        assert recording.conditioning is not None
        validate_data(self, _header(source), skip_check_array=True)
        self._channels = Channels(
            source.labels,
            source.columns is not None,
            source.labels.delete(confounders),
            source.fs,
            recording.columns,
            recording.n_confounders,
            recording.conditioning,
            gains,
        )

    def _read_new(self, X: Any) -> Source:
        """Read data that must have the columns seen in `fit`."""
        check_is_fitted(self)
        source, seen = read(X), self._channels.labels
        header = _header(source)
        # scikit-learn compares the labels only where all are strings.
        unchecked = not (hasattr(self, "feature_names_in_") and hasattr(header, "columns"))
        if unchecked and self._channels.named and source.columns is not None:
            for now, then in zip(source.labels, seen, strict=False):
                if now != then:
                    raise ValueError(
                        f"The columns of X differ from those seen in fit: {now!r} stands where "
                        f"{then!r} stood. Pass the same columns in the same order."
                    )
        validate_data(self, header, reset=False, skip_check_array=True)
        fs, n_rows = self._channels.fs, source.recording.runs.n_rows
        if fs and source.fs and abs(source.fs / fs - 1) > 0.1 and n_rows >= 32:
            raise ValueError(
                f"X is sampled at {source.fs:g} Hz, but the data in fit were at {fs:g} Hz. "
                "Bring it to that rate with resample."
            )
        return source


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
