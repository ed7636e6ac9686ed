"""The spectra of edges."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from .._checks import require
from .._scoring import as_pairs
from .common import fitted, new_axes, plain_legend


class EdgeSpectraDisplay:
    """The coherence and phase of some edges, against frequency. It needs the ``plot`` extra.

    Parameters
    ----------
    spectra : DataFrame
        Rows of :meth:`ChowLiuSpectralTree.edge_spectra`.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : pair of matplotlib Axes
        Coherence, and phase. A phase is drawn fainter the lower its coherence.
    lines_ : list of matplotlib lines
        Each edge's coherence.
    """

    def __init__(self, spectra: pd.DataFrame) -> None:
        self.spectra = spectra

    @classmethod
    def from_estimator(cls, estimator: Any, edges: Any = None, *, ax: Any = None) -> Self:
        """Draw edges of a fitted tree.

        Parameters
        ----------
        estimator : fitted ChowLiuSpectralTree, or a Pipeline or search that ends in one
            The tree.
        edges : pairs of labels, or rows of an edge table, default=None
            In either direction. None is the three strongest.
        ax : pair of matplotlib Axes, default=None
            None makes a figure.

        Returns
        -------
        EdgeSpectraDisplay
            The display, already drawn.
        """
        tree = fitted(estimator)
        require("estimator", tree, hasattr(tree, "edge_spectra"), "a ChowLiuSpectralTree")
        spectra = tree.edge_spectra()
        found = spectra.groupby(["source", "target"], sort=False).indices
        rows = {frozenset(pair): found[pair] for pair in sorted(found, key=lambda p: found[p][0])}
        chosen = list(rows)[:3] if edges is None else as_pairs("edges", edges)
        for pair in chosen:
            require("edges", pair, frozenset(pair) in rows, "edges of the tree, by label")
        kept = [row for pair in chosen for row in rows[frozenset(pair)]]
        return cls(spectra.iloc[kept]).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw the spectra.

        Parameters
        ----------
        ax : pair of matplotlib Axes, default=None
            None makes a figure.

        Returns
        -------
        EdgeSpectraDisplay
            This display.
        """
        axes = new_axes(7, 5, n_rows=2) if ax is None else ax
        require("ax", ax, np.shape(axes) == (2,), "a pair of Axes")
        self.axes_, self.figure_, self.lines_ = axes, axes[0].figure, []
        names = []
        for (source, target), edge in self.spectra.groupby(["source", "target"], sort=False):
            frequency, coherence = edge["frequency"], edge["coherence"].to_numpy()
            self.lines_ += axes[0].plot(frequency, coherence, marker="o" * (len(edge) < 20))
            color = self.lines_[-1].get_color()
            axes[1].scatter(
                frequency, edge["phase"], s=12, color=color, alpha=np.sqrt(coherence), lw=0
            )
            names.append(f"{source} – {target}")
        axes[0].set(ylabel="coherence", ylim=(0, 1.02))
        axes[1].set(xlabel="frequency", ylabel="phase (radians)", ylim=(-3.4, 3.4))
        axes[1].set_yticks([-np.pi, 0, np.pi], ["−π", "0", "π"])
        plain_legend(axes[0], self.lines_, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        return self
