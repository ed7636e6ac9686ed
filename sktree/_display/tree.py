"""The network as nodes and edges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._arrays import Bools, Floats, Ints, optional
from .._checks import require
from .common import PLAIN, RATE, fitted, new_axes, plain_legend
from .layout import label_sides, layout

_MOST_LABELS = 1000


class TreeDisplay:
    """A drawing of the network. It needs the ``plot`` extra.

    Stronger edges are wider and darker. An edge has an arrow only where the data show its
    direction: a `direction_confidence` above 0.95, or a significant edge whose `delay` is over
    half a sample and three standard errors. Above 1,000 nodes the labels are left out.

    Parameters
    ----------
    labels : sequence of length n_nodes
        The nodes' names.
    edges : ndarray of shape (n_edges, 2)
        (source, target) positions in `labels`.
    rates : ndarray of shape (n_edges,)
        The edges' strengths.
    arrows : ndarray of bool, of shape (n_edges,)
        Which edges have a direction.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    lines_, nodes_ : matplotlib collections
        The edges and the nodes.
    arrows_, texts_ : list of matplotlib annotations
        The arrowheads and the labels.
    positions_ : ndarray of shape (n_nodes, 2)
    """

    def __init__(self, labels: Any, edges: Ints, rates: Floats, arrows: Bools) -> None:
        self.labels = labels
        self.edges = edges
        self.rates = rates
        self.arrows = arrows

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, positions: Any = None, groups: Any = None, ax: Any = None
    ) -> Self:
        """Draw a fitted tree.

        Parameters
        ----------
        estimator : fitted tree, or a Pipeline or search that ends in one
            Its confounders are not drawn.
        positions, groups, ax
            As for :meth:`plot`.

        Returns
        -------
        TreeDisplay
            The display, already drawn.
        """
        tree = fitted(estimator)
        table, labels = tree.edge_table(), tree._channels.nodes
        edges = np.c_[labels.get_indexer(table["source"]), labels.get_indexer(table["target"])]
        if "direction_confidence" in table:
            rates, arrows = table["information_rate"], table["direction_confidence"] > 0.95
        else:
            rates = table["mi_rate"]
            arrows = table["delay"] > np.maximum(3 * table["delay_se"], 0.5 / tree._report.fs)
            arrows &= table["p_value"] <= 0.05
        display = cls(labels, edges, rates.to_numpy(), arrows.to_numpy())
        return display.plot(positions=positions, groups=groups, ax=ax)

    def plot(self, *, positions: Any = None, groups: Any = None, ax: Any = None) -> Self:
        """Draw the network.

        Parameters
        ----------
        positions : dict, DataFrame or array of shape (n_nodes, 2), default=None
            Each node's (x, y), by label or in order. None lays the tree out.
        groups : dict, Series or sequence, default=None
            Each node's group, by label or in order. Groups get colours and a legend.
        ax : matplotlib Axes, default=None
            None makes a figure whose size suits the network.

        Returns
        -------
        TreeDisplay
            This display.
        """
        mpl, n_nodes = optional("matplotlib", "plot"), len(self.labels)
        edges, rates = np.reshape(self.edges, (-1, 2)), np.asarray(self.rates)
        if positions is None:
            xy = layout(edges, n_nodes)
        else:
            points = _per_node("positions", positions, self.labels)
            for label, point in zip(self.labels, points, strict=True):
                known = np.shape(point) == (2,) and np.isfinite(point).all()
                require(f"positions[{label!r}]", point, known, "a pair of numbers (x, y)")
            xy = np.array(points, dtype=float)
        names = None if groups is None else _per_node("groups", groups, self.labels)

        extent = np.ptp(xy, axis=0)
        width = float(np.clip(3.5 + 0.85 * np.sqrt(n_nodes), 5.5, 18))
        slope = np.clip(extent[1] / extent[0], 0.5, 1.1) if extent[0] else 1
        self.ax_ = ax = ax or new_axes(width + 1, width * slope + 0.5)
        self.figure_, self.positions_ = ax.figure, xy
        room = ax.bbox.width / ax.figure.dpi / np.sqrt(n_nodes)  # inches a node
        size = float(np.clip(3 + 4.5 * room, 4, 10))

        # One pair of near copies must not wash out all the other edges.
        top = min(rates.max(), 2 * np.quantile(rates, 0.9)) if len(rates) else 0
        norm = mpl.colors.Normalize(0, top or 1, clip=True)
        shades = mpl.colors.LinearSegmentedColormap.from_list("rates", ["#c3cdd8", "#14304f"])
        widths = size * (0.08 + 0.3 * norm(rates))
        self.lines_ = optional("matplotlib.collections", "plot").LineCollection(
            xy[edges], array=rates, cmap=shades, norm=norm, linewidths=widths, capstyle="round"
        )
        ax.add_collection(self.lines_)
        self.arrows_ = [
            _arrowhead(ax, xy[edges[k]], shades(norm(rates[k])), size + 3 * widths[k])
            for k in np.flatnonzero(self.arrows)
        ]
        colors = "#e8833a" if names is None else _legend(ax, names)
        self.nodes_ = ax.scatter(
            *xy.T, s=size**2, c=colors, edgecolors="white", lw=size / 12, zorder=3
        )
        if len(rates):
            extend = "max" if rates.max() > top else "neither"
            ax.figure.colorbar(
                self.lines_, ax=ax, label=RATE, extend=extend, fraction=0.02, shrink=0.6
            )
        ax.set_axis_off()
        self.texts_ = self._write_labels(edges, size) if n_nodes <= _MOST_LABELS else []
        return self

    def _write_labels(self, edges: Ints, size: float) -> list[Any]:
        """Leave room for the labels at the borders, and put each where it covers least."""
        ax, xy, names = self.ax_, self.positions_, [str(label) for label in self.labels]
        boxes = size * np.array([(0.6 * len(name) + 0.2, 1.1) for name in names])
        frame = 72 * ax.bbox.size / ax.figure.dpi
        border = np.minimum(boxes.max(axis=0) + size, frame / 4)
        ax.margins(*border / (frame - 2 * border))
        in_points = xy * (frame - 2 * border) / np.maximum(np.ptp(xy, axis=0), 1e-100)
        sides = label_sides(in_points, edges, boxes, 0.6 * size)
        return [_label(ax, *parts, size) for parts in zip(names, xy, sides, strict=True)]


def _per_node(name: str, given: Any, labels: Any) -> list[Any]:
    """Return one value a node, from values by label or in order."""
    if isinstance(given, pd.Series | pd.DataFrame):
        by_label = not isinstance(given.index, pd.RangeIndex) or all(
            k in given.index for k in labels
        )
        given = (
            dict(zip(given.index, given.to_numpy(), strict=True)) if by_label else given.to_numpy()
        )
    if isinstance(given, Mapping):
        if missing := [label for label in labels if label not in given]:
            raise ValueError(f"{name} has no entry for {missing[:10]}. Give one for every node.")
        return [given[label] for label in labels]
    if len(given) != len(labels):
        raise ValueError(
            f"{name} has {len(given)} entries for {len(labels)} nodes. Give one for every node, "
            "or a dict by label."
        )
    return list(given)


def _arrowhead(ax: Any, ends: Floats, color: Any, size: float) -> Any:
    style = {"arrowstyle": "-|>", "color": color, "lw": 0, "mutation_scale": 1.3 * size}
    tail, tip = ends[0] + np.outer([0.6, 0.68], ends[1] - ends[0])
    return ax.annotate("", tip, tail, arrowprops={**style, "shrinkA": 0, "shrinkB": 0}, zorder=2)


def _label(ax: Any, text: str, point: Floats, side: Ints, size: float) -> Any:
    x, y = side + 1
    halo = optional("matplotlib.patheffects", "plot").withStroke(
        linewidth=size / 4, foreground="white"
    )
    return ax.annotate(
        text,
        point,
        0.6 * size * side / np.hypot(*side),
        textcoords="offset points",
        ha=("right", "center", "left")[x],
        va=("top", "center", "bottom")[y],
        fontsize=size,
        path_effects=[halo],
        zorder=4,
        **PLAIN,
    )


def _legend(ax: Any, groups: list[Any]) -> Floats:
    """Add a legend of the groups, and return each node's colour."""
    codes, names = pd.factorize(pd.Series(groups, dtype=object), use_na_sentinel=False)
    maps = optional("matplotlib", "plot").colormaps
    palette = (
        maps["tab10"](range(10))
        if len(names) <= 10
        else maps["turbo"](np.linspace(0, 1, len(names)))
    )
    dot = optional("matplotlib.lines", "plot").Line2D
    dots = [dot([], [], ls="", marker="o", color=color) for color in palette[: len(names)]]
    plain_legend(
        ax, dots, list(map(str, names)), loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4
    )
    return palette[codes]
