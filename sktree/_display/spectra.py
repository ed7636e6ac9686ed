"""The spectra of edges."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from .._evaluation.scores import as_pairs
from .._utils.validation import require
from .common import fitted, new_axes, plain_legend

_N_SHOWN = 3  # edges by default; more phases than that are hard to tell apart
# A curve with fewer frequencies gets markers, to show how coarse it is.
_MANY_FREQUENCIES = 20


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
        by_edge = spectra.groupby(["source", "target"], sort=False).indices
        strongest_first = sorted(by_edge, key=lambda pair: by_edge[pair][0])
        rows_of = {frozenset(pair): by_edge[pair] for pair in strongest_first}
        chosen = strongest_first[:_N_SHOWN] if edges is None else as_pairs("edges", edges)
        for pair in chosen:
            require("edges", pair, frozenset(pair) in rows_of, "edges of the tree, by label")
        rows = [row for pair in chosen for row in rows_of[frozenset(pair)]]
        return cls(spectra.iloc[rows]).plot(ax=ax)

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
        axes = new_axes(width=7, height=5, n_rows=2) if ax is None else ax
        require("ax", ax, np.shape(axes) == (2,), "a pair of Axes")
        coherence_ax, phase_ax = axes[0], axes[1]
        self.axes_, self.figure_ = axes, coherence_ax.figure

        self.lines_ = []
        names = []
        for (source, target), spectrum in self.spectra.groupby(["source", "target"], sort=False):
            self.lines_.append(_draw_edge(coherence_ax, phase_ax, spectrum))
            names.append(f"{source} – {target}")

        coherence_ax.set(ylabel="coherence", ylim=(0, 1.02))
        phase_ax.set(xlabel="frequency", ylabel="phase (radians)", ylim=(-3.4, 3.4))
        phase_ax.set_yticks([-np.pi, 0, np.pi], ["−π", "0", "π"])
        plain_legend(
            coherence_ax, self.lines_, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=3
        )
        return self


def _draw_edge(coherence_ax: Any, phase_ax: Any, spectrum: pd.DataFrame) -> Any:
    """Draw one edge's coherence and phase in one colour, and return the coherence's line."""
    frequency = spectrum["frequency"]
    coherence = spectrum["coherence"].to_numpy()
    marker = "o" if len(spectrum) < _MANY_FREQUENCIES else ""
    (line,) = coherence_ax.plot(frequency, coherence, marker=marker)
    # A phase means little where the coherence is low.
    opacity = np.sqrt(coherence)
    color = line.get_color()
    phase_ax.scatter(frequency, spectrum["phase"], s=12, color=color, alpha=opacity, lw=0)
    return line
