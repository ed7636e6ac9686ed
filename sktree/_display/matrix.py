"""The rates of all pairs."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .._arrays import Floats, Ints, optional, spread, to_host
from .._checks import require
from .common import PLAIN, RATE, fitted, new_axes
from .layout import tree_order


class RateMatrixDisplay:
    """The rates of all pairs, in the tree's order, with its edges marked.

    A tree-shaped network shows as blocks that fade away from the marks. It needs the ``plot``
    extra.

    Parameters
    ----------
    labels : sequence of length n_nodes
        The nodes' names.
    rates : ndarray of shape (n_nodes, n_nodes)
        The rates.
    edges : ndarray of shape (n_edges, 2)
        Positions in `labels`.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    im_, marks_ : matplotlib artists
        The matrix, and the marks on the edges.
    order_ : ndarray of shape (n_nodes,)
        The node in each row.
    """

    def __init__(self, labels: Any, rates: Floats, edges: Ints) -> None:
        self.labels = labels
        self.rates = rates
        self.edges = edges

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the rates of a fitted tree.

        Parameters
        ----------
        estimator : fitted ChowLiuSpectralTree, or a Pipeline or search that ends in one
            It must have ``store_rates=True``.
        ax : matplotlib Axes, default=None
            None makes a figure.

        Returns
        -------
        RateMatrixDisplay
            The display, already drawn.
        """
        tree = fitted(estimator)
        dense = hasattr(tree, "mi_rates_") and not issparse(tree.mi_rates_)
        require("estimator", tree, dense, "a ChowLiuSpectralTree with store_rates=True")
        kept = tree._channels.labels.get_indexer(tree._channels.nodes)
        edges = np.searchsorted(kept, to_host(tree.edges_))
        return cls(tree._channels.nodes, to_host(tree.mi_rates_)[np.ix_(kept, kept)], edges).plot(
            ax=ax
        )

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the matrix.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a figure.

        Returns
        -------
        RateMatrixDisplay
            This display.
        """
        mpl, n_nodes = optional("matplotlib", "plot"), len(self.labels)
        side = float(np.clip(3.5 + n_nodes / 10, 4, 10))
        self.ax_ = ax = ax or new_axes(side + 1, side)
        self.figure_, self.order_ = ax.figure, tree_order(self.edges, n_nodes)
        rates = self.rates[np.ix_(self.order_, self.order_)].astype(float)
        top = min(rates.max(), 2 * np.quantile(rates.max(axis=1), 0.9))
        extend = "max" if rates.max() > top else "neither"
        np.fill_diagonal(rates, np.nan)
        shades = mpl.colormaps["Blues"].with_extremes(bad="0.85")
        self.im_ = ax.imshow(rates, cmap=shades, norm=mpl.colors.PowerNorm(0.5, 0, top or 1))
        ax.figure.colorbar(self.im_, ax=ax, label=RATE, extend=extend, shrink=0.7)

        cell = 60 * min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi / n_nodes  # in points
        # Only one triangle is marked, so that the other shows the edges' own rates.
        rows, columns = np.sort(np.argsort(self.order_)[self.edges]).T
        size = float(np.clip(cell / 2, 2.5, 9)) ** 2
        self.marks_ = ax.scatter(columns, rows, s=size, c="#f2701d", lw=0, label="edge")
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
        ticks = spread(n_nodes, int(cell * n_nodes / 7))
        names = [str(self.labels[node]) for node in self.order_[ticks]]
        font = {"fontsize": float(np.clip(cell * 0.7, 6, 10)), **PLAIN}
        ax.set_xticks(ticks, names, rotation=90, **font)
        ax.set_yticks(ticks, names, **font)
        return self
