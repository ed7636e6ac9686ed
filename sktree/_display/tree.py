"""The network as nodes and edges."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from .._estimators.base import network_of
from .._structure.network import DirectedNetwork, Network
from .._utils.arrays import Bools, Floats, Ints
from .._utils.extras import optional
from .._utils.validation import require
from .common import PLAIN, RATE, color_limit, fitted, new_axes, plain_legend
from .layout import label_sides, layout

# What earns an edge its arrow.
_SURE_DIRECTION = 0.95
_SIGNIFICANT = 0.05
_CLEAR_LEAD = 3  # standard errors
_LEAST_LEAD = 0.5  # samples

# More labels than this can't be read, and placing them takes time that grows with their square.
_MOST_LABELS = 1000

_NODE_COLOR = "#e8833a"
_EDGE_COLORS = ["#c3cdd8", "#14304f"]  # weakest to strongest
_N_DISTINCT_COLORS = 10  # in Matplotlib's "tab10"

_POINTS_PER_INCH = 72
_WIDTH_RANGE = (5.5, 18)  # inches
_ASPECT_RANGE = (0.5, 1.1)  # height over width
_NODE_SIZE_RANGE = (4, 10)  # points

# These are in units of the node size, which is both a node's diameter and its label's font size.
_MIN_EDGE_WIDTH = 0.08
_EDGE_WIDTH_SPAN = 0.3
_CHARACTER_WIDTH = 0.6  # a guess, because text can't be measured before it is drawn
_LABEL_PADDING = 0.2
_LABEL_HEIGHT = 1.1
_LABEL_GAP = 0.6  # from a node's centre to its label

# An arrowhead's tail and tip, as shares of the way along its edge. No node hides it there.
_ARROW_SPAN = (0.6, 0.68)
# The text's anchor for a label's step of -1, 0 or 1 from its node.
_HORIZONTAL_ALIGNMENT = {-1: "right", 0: "center", 1: "left"}
_VERTICAL_ALIGNMENT = {-1: "top", 0: "center", 1: "bottom"}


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
        network, table = network_of(tree), tree.edge_table()
        labels = network.nodes.in_graph
        edges = np.column_stack([labels.get_indexer(table[end]) for end in ("source", "target")])
        display = cls(labels, edges, network.rates, _shows_direction(table, network))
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
        optional("matplotlib", "plot")  # if it is missing, say so before the slow layout
        n_nodes = len(self.labels)
        edges = np.reshape(self.edges, (-1, 2))
        if positions is None:
            self.positions_ = layout(edges, n_nodes)
        else:
            self.positions_ = _check_positions(positions, self.labels)
        node_groups = None if groups is None else _per_node("groups", groups, self.labels)

        if ax is None:
            ax = _axes_to_suit(self.positions_)
        self.ax_, self.figure_ = ax, ax.figure
        inches_per_node = ax.bbox.width / ax.figure.dpi / np.sqrt(n_nodes)
        node_size = float(np.clip(3 + 4.5 * inches_per_node, *_NODE_SIZE_RANGE))

        self._draw_edges(edges, node_size)
        self._draw_nodes(node_groups, node_size)
        self._add_colorbar()
        ax.set_axis_off()
        self.texts_ = self._write_labels(edges, node_size) if n_nodes <= _MOST_LABELS else []
        return self

    def _draw_edges(self, edges: Ints, node_size: float) -> None:
        """Draw `lines_` and `arrows_`. `node_size` is in points."""
        colors = optional("matplotlib", "plot").colors
        collections = optional("matplotlib.collections", "plot")
        rates = np.asarray(self.rates)
        limit = color_limit(rates) if len(rates) else 0
        norm = colors.Normalize(0, limit or 1, clip=True)
        shades = colors.LinearSegmentedColormap.from_list("rates", _EDGE_COLORS)
        widths = node_size * (_MIN_EDGE_WIDTH + _EDGE_WIDTH_SPAN * norm(rates))

        segments = self.positions_[edges]
        self.lines_ = collections.LineCollection(
            segments, array=rates, cmap=shades, norm=norm, linewidths=widths, capstyle="round"
        )
        self.ax_.add_collection(self.lines_)

        self.arrows_ = []
        for edge in np.flatnonzero(self.arrows):
            color = shades(norm(rates[edge]))
            head_size = 1.3 * (node_size + 3 * widths[edge])
            self.arrows_.append(_arrowhead(self.ax_, segments[edge], color, head_size))

    def _draw_nodes(self, groups: list[Any] | None, node_size: float) -> None:
        """Draw `nodes_`, and a legend if they have groups. `node_size` is in points."""
        colors = _NODE_COLOR if groups is None else _legend(self.ax_, groups)
        x, y = self.positions_.T
        self.nodes_ = self.ax_.scatter(
            x, y, s=node_size**2, c=colors, edgecolors="white", lw=node_size / 12, zorder=3
        )

    def _add_colorbar(self) -> None:
        """Show the scale of the edges' shades, if there are edges."""
        rates = np.asarray(self.rates)
        if len(rates) == 0:
            return
        extend = "max" if rates.max() > color_limit(rates) else "neither"
        self.figure_.colorbar(
            self.lines_, ax=self.ax_, label=RATE, extend=extend, fraction=0.02, shrink=0.6
        )

    def _write_labels(self, edges: Ints, node_size: float) -> list[Any]:
        """Leave room for the labels at the borders, and put each where it covers least."""
        ax, xy = self.ax_, self.positions_
        names = [str(label) for label in self.labels]

        # All sizes here are (width, height), in points.
        widths = [_CHARACTER_WIDTH * len(name) + _LABEL_PADDING for name in names]
        boxes = node_size * np.array([(width, _LABEL_HEIGHT) for width in widths])
        frame = _POINTS_PER_INCH * ax.bbox.size / ax.figure.dpi
        border = np.minimum(boxes.max(axis=0) + node_size, frame / 4)
        interior = frame - 2 * border
        x_margin, y_margin = border / interior
        ax.margins(x_margin, y_margin)

        extent = np.maximum(np.ptp(xy, axis=0), 1e-100)  # nodes in a row have no height
        xy_in_points = xy * interior / extent
        sides = label_sides(xy_in_points, edges, boxes, gap=_LABEL_GAP * node_size)
        return [
            _label(ax, name, point, side, node_size)
            for name, point, side in zip(names, xy, sides, strict=True)
        ]


def _axes_to_suit(xy: Floats) -> Any:
    """Make a figure that grows with the nodes, shape (n_nodes, 2), and has their proportions."""
    width = float(np.clip(3.5 + 0.85 * np.sqrt(len(xy)), *_WIDTH_RANGE))
    x_extent, y_extent = np.ptp(xy, axis=0)
    aspect = np.clip(y_extent / x_extent, *_ASPECT_RANGE) if x_extent else 1
    return new_axes(width + 1, width * aspect + 0.5)  # with room for a colour bar and a legend


def _check_positions(positions: Any, labels: Any) -> Floats:
    """Return the user's positions in the order of the labels, shape (n_nodes, 2)."""
    points = _per_node("positions", positions, labels)
    for label, point in zip(labels, points, strict=True):
        is_point = np.shape(point) == (2,) and np.isfinite(point).all()
        require(f"positions[{label!r}]", point, is_point, "a pair of numbers (x, y)")
    return np.array(points, dtype=float)


def _shows_direction(table: pd.DataFrame, network: Network) -> Bools:
    """Tell for each row of an edge table whether the data show which way it points."""
    if isinstance(network, DirectedNetwork):
        return network.confidence > _SURE_DIRECTION
    least_delay = np.maximum(_CLEAR_LEAD * table["delay_se"], _LEAST_LEAD * network.step)
    return ((table["delay"] > least_delay) & (table["p_value"] <= _SIGNIFICANT)).to_numpy()


def _per_node(name: str, given: Any, labels: Any) -> list[Any]:
    """Return one value a node, from values by label or in order."""
    if isinstance(given, pd.Series | pd.DataFrame):
        # A default index only numbers the rows, unless the labels are those numbers.
        has_default_index = isinstance(given.index, pd.RangeIndex)
        if has_default_index and any(label not in given.index for label in labels):
            given = given.to_numpy()
        else:
            given = dict(zip(given.index, given.to_numpy(), strict=True))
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


def _arrowhead(ax: Any, segment: Floats, color: Any, size: float) -> Any:
    """Draw a head of `size` points on an edge. `segment` holds its source's and target's (x, y)."""
    source, target = segment
    tail, tip = source + np.outer(_ARROW_SPAN, target - source)
    style = {
        "arrowstyle": "-|>",
        "color": color,
        "lw": 0,
        "mutation_scale": size,
        "shrinkA": 0,
        "shrinkB": 0,
    }
    return ax.annotate("", tip, tail, arrowprops=style, zorder=2)


def _label(ax: Any, text: str, point: Floats, side: Ints, node_size: float) -> Any:
    """Write a label beside its node. `side` is a step (x, y) of -1, 0 or 1."""
    x_step, y_step = side
    offset = _LABEL_GAP * node_size * side / np.hypot(x_step, y_step)
    # A white outline keeps the text legible where it crosses an edge.
    effects = optional("matplotlib.patheffects", "plot")
    halo = effects.withStroke(linewidth=node_size / 4, foreground="white")
    return ax.annotate(
        text,
        point,
        offset,
        textcoords="offset points",
        ha=_HORIZONTAL_ALIGNMENT[x_step],
        va=_VERTICAL_ALIGNMENT[y_step],
        fontsize=node_size,
        path_effects=[halo],
        zorder=4,
        **PLAIN,
    )


def _legend(ax: Any, groups: list[Any]) -> Floats:
    """Add a legend of the groups, and return each node's colour, shape (n_nodes, 4)."""
    codes, distinct = pd.factorize(pd.Series(groups, dtype=object), use_na_sentinel=False)
    n_groups = len(distinct)
    colormaps = optional("matplotlib", "plot").colormaps
    if n_groups <= _N_DISTINCT_COLORS:
        palette = colormaps["tab10"](range(n_groups))
    else:
        palette = colormaps["turbo"](np.linspace(0, 1, n_groups))

    lines = optional("matplotlib.lines", "plot")
    dots = [lines.Line2D([], [], ls="", marker="o", color=color) for color in palette]
    names = [str(group) for group in distinct]
    plain_legend(ax, dots, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4)
    return palette[codes]
