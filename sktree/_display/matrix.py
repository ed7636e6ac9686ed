"""The rates of all pairs."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse

from .._estimators.base import network_of
from .._utils.arrays import Floats, Ints, to_host
from .._utils.extras import optional
from .._utils.indexing import spread
from .._utils.validation import require
from .common import PLAIN, RATE, color_limit, fitted, new_axes
from .layout import tree_order

_DIAGONAL_COLOR = "0.85"
_MARK_COLOR = "#f2701d"
# Shades follow the square root of the rate, so that the weak rates of distant pairs still show.
_SHADE_EXPONENT = 0.5

_SIDE_RANGE = (4, 10)  # inches
# An inch has 72 points, but the tick labels take some of the axes' room.
_USABLE_POINTS_PER_INCH = 60
_MARK_SIZE_RANGE = (2.5, 9)  # points
_FONT_SIZE_RANGE = (6, 10)  # points
_TICK_SPACING = 7  # points, so that labels in the smallest font don't touch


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
        network = network_of(tree)
        shown = np.flatnonzero(~network.nodes.is_confounder)
        rates = to_host(tree.mi_rates_)[np.ix_(shown, shown)]
        edges = np.searchsorted(shown, network.columns())
        return cls(network.nodes.in_graph, rates, edges).plot(ax=ax)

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
        n_nodes = len(self.labels)
        if ax is None:
            side = float(np.clip(3.5 + n_nodes / 10, *_SIDE_RANGE))
            ax = new_axes(side + 1, side)  # an inch for the colour bar
        self.ax_, self.figure_ = ax, ax.figure
        self.order_ = tree_order(self.edges, n_nodes)
        self.im_ = self._draw_rates()

        side_in_pixels = min(ax.bbox.width, ax.bbox.height)
        cell_size = _USABLE_POINTS_PER_INCH * side_in_pixels / ax.figure.dpi / n_nodes
        self.marks_ = self._mark_edges(cell_size)
        self._write_labels(cell_size)
        return self

    def _draw_rates(self) -> Any:
        """Draw the matrix and its colour bar, and return the image."""
        mpl = optional("matplotlib", "plot")
        rates = self.rates[np.ix_(self.order_, self.order_)].astype(float)
        limit = color_limit(rates.max(axis=1))
        extend = "max" if rates.max() > limit else "neither"
        np.fill_diagonal(rates, np.nan)

        shades = mpl.colormaps["Blues"].with_extremes(bad=_DIAGONAL_COLOR)
        norm = mpl.colors.PowerNorm(_SHADE_EXPONENT, vmin=0, vmax=limit or 1)
        image = self.ax_.imshow(rates, cmap=shades, norm=norm)
        self.figure_.colorbar(image, ax=self.ax_, label=RATE, extend=extend, shrink=0.7)
        return image

    def _mark_edges(self, cell_size: float) -> Any:
        """Put a dot on each edge's cell, which is `cell_size` points wide, and return the dots."""
        row_of_node = np.argsort(self.order_)
        # Only one triangle is marked, so that the other shows the edges' own rates.
        rows, columns = np.sort(row_of_node[self.edges], axis=1).T
        diameter = float(np.clip(cell_size / 2, *_MARK_SIZE_RANGE))
        marks = self.ax_.scatter(columns, rows, s=diameter**2, c=_MARK_COLOR, lw=0, label="edge")
        self.ax_.legend(loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderaxespad=0)
        return marks

    def _write_labels(self, cell_size: float) -> None:
        """Name as many rows and columns as there is room for. `cell_size` is in points."""
        n_nodes = len(self.labels)
        max_ticks = int(cell_size * n_nodes / _TICK_SPACING)
        ticks = spread(n_nodes, max_ticks)
        names = [str(self.labels[node]) for node in self.order_[ticks]]
        font_size = float(np.clip(cell_size * 0.7, *_FONT_SIZE_RANGE))
        self.ax_.set_xticks(ticks, names, rotation=90, fontsize=font_size, **PLAIN)
        self.ax_.set_yticks(ticks, names, fontsize=font_size, **PLAIN)
