"""When the wiring changed, and which edges went and came."""

from __future__ import annotations

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.nodes import Nodes
from .._data.source import Source
from .._graph.edges import NO_PAIRS, among
from .._inference.changes.rewiring import forest
from .._inference.changes.search import ChangeSearch
from .._inference.changes.timeline import CELLS_PER_WINDOW, Timeline
from .._utils.arrays import Ints
from .._utils.indexing import slices
from .._utils.validation import is_between, require
from .base import unfitted_tree


class History(NamedTuple):
    """The table of `find_changes`, and the rates of the edges over time.

    `rates` has a row for each window, under the time at which it starts, and a last row of NaN at
    the end of the recording. It has a column for each pair that is ever an edge.
    """

    changes: pd.DataFrame
    rates: pd.DataFrame


def find_changes(estimator: Any, X: Any, *, alpha: float = 0.01) -> pd.DataFrame:
    """Find when the wiring changed, and which edges went and came.

    A change needs one edge whose rate falls and another whose rate rises as it takes the first's
    place, or else an edge that vanishes or appears from nothing. Other changes of strength, as
    from loudness, noise or seasons, don't count. A wiring must last about a twentieth of the
    recording, and ten segments, to be seen.

    Parameters
    ----------
    estimator : one of the three estimators, or a Pipeline that ends in one
        It need not be fitted, and is not changed. The edges are those of the Chow-Liu tree that it
        starts from, so they have no directions, junctions or loops.
    X : array-like of shape (n_samples, n_channels), or trials
        The recording. Trials are taken in their order.
    alpha : float, default=0.01
        The chance of any change being reported where nothing changes, at most.

    Returns
    -------
    DataFrame
        One row for each change, in order of time.

        time
            Of the first row after it: its label in the index, or else its number.
        removed, added
            Lists of pairs of labels, each in the order of the columns.
        p_value
            Corrected for the search over all pairs and times.

    See Also
    --------
    EdgeTimelineDisplay : Draws the edges over time, with these changes marked.

    Examples
    --------
    >>> import numpy as np
    >>> from sktree import ChowLiuSpectralTree, LTITreeSimulator
    >>> link = ([0, 1], [1])
    >>> before = LTITreeSimulator(filters={(0, 1): link, (1, 2): link}, random_state=0)
    >>> after = LTITreeSimulator(filters={(0, 1): link, (0, 2): link}, random_state=1)
    >>> X = np.concatenate([before.sample(3000), after.sample(2000)])
    >>> change = find_changes(ChowLiuSpectralTree(), X).iloc[0]
    >>> int(change["time"].round(-2)), change["removed"], change["added"]
    (3000, [(1, 2)], [(0, 2)])
    """
    return trace(estimator, X, alpha).changes


def trace(estimator: Any, X: Any, alpha: float) -> History:
    """Follow the edges through a recording."""
    require("alpha", alpha, is_between(alpha, 0, 1), "a level between 0 and 1")
    tree, X = unfitted_tree(estimator, X)
    source = tree._read_training_data(X)
    with tree._workers(source) as workers:
        nodes, outcome = tree._spectral_fit(source, workers)
        timeline = Timeline.of(outcome.tree, workers)
        search = ChangeSearch(timeline, alpha)
        cuts = search.cuts()
        changes = search.changes(cuts, workers)

    table = pd.DataFrame(
        {
            "time": source.labels_at([(change.trial, change.time) for change in changes]),
            "removed": pd.Series([_named(one.removed, nodes) for one in changes], dtype=object),
            "added": pd.Series([_named(one.added, nodes) for one in changes], dtype=object),
            "p_value": np.array([change.p_value for change in changes], dtype=float),
        }
    )
    changed = [pairs for change in changes for pairs in (change.removed, change.added)]
    return History(table, _rates_in_windows(timeline, cuts, changed, nodes, source))


def _rates_in_windows(
    timeline: Timeline, cuts: list[int], changed: list[Ints], nodes: Nodes, source: Source
) -> pd.DataFrame:
    pairs, constraints = timeline.pairs, timeline.tree.rules.constraints
    is_shown = among(pairs, np.concatenate([NO_PAIRS, *changed]))
    for stretch in pairwise(cuts):
        is_shown |= forest(timeline.rates(*stretch), pairs, constraints)
    timeline = timeline.of_pairs(np.flatnonzero(is_shown))

    windows = slices(len(timeline.cells), CELLS_PER_WINDOW)
    rates = [timeline.rates(window.start, window.stop).value for window in windows]
    *_, last = rows = [timeline.during(one.start, one.stop).recording.runs for one in windows]
    moments = [(runs.trial[0], runs.time[0]) for runs in rows]
    moments.append((last.trial[-1], last.time[-1] + last.length[-1] - 1))
    columns = pd.Index(_named(timeline.pairs, nodes), tupleize_cols=False)
    values = np.maximum([*rates, np.full(len(columns), np.nan)], 0)
    return pd.DataFrame(values, source.labels_at(moments), columns)


def _named(pairs: Ints, nodes: Nodes) -> list[tuple[Any, Any]]:
    first, second = (nodes.labels[nodes.channels[ends]].tolist() for ends in pairs.T)
    return list(zip(first, second, strict=True))
