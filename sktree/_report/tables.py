"""Describe a spectral tree's edges in the user's labels and units."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._arrays import Floats, Ints
from .._graphs.spanning import Edges, replacements
from .._spectra.plan import Plan
from .._spectra.sums import Sums
from .edges import delays, responses, unwhitened_coherency


class Deferred:
    """A result that is computed when first asked for, or pickled, and then lets go of its data."""

    def __init__(self, result: Callable[[], Floats] | Floats) -> None:
        self._result = result

    def __call__(self) -> Floats:
        """Return the result."""
        if callable(result := self._result):
            self._result = result = result()
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (self(),)


@dataclass(frozen=True)
class Report:
    """What a fit keeps about its edges.

    Attributes
    ----------
    tree : Edges
        The edges between columns of the input, with their rates.
    sums : Sums
        Their spectra, after conditioning.
    filters : ndarray of shape (2, n_edges, n_taps)
        The conditioning of each edge's two channels.
    p_values : Deferred
    plan : Plan
    fs : float
    labels : Index
    """

    tree: Edges
    sums: Sums
    filters: Floats
    p_values: Deferred
    plan: Plan
    fs: float
    labels: pd.Index

    def table(self, rivals: Edges) -> pd.DataFrame:
        """Return one row an edge. `rivals` is the spanning forest of the other pairs."""
        rho = unwhitened_coherency(self.sums, self.filters, self.plan)
        delay, error = delays(rho, self.sums.count, self.plan)
        rivals = rivals.keep(rivals.weights > 0)
        rival = replacements(self.tree.pairs, rivals, len(self.labels))
        names = [*zip(*(self.labels[side] for side in rivals.pairs.T), strict=True), None]
        return pd.DataFrame(
            {
                **self._ends(delay < 0, 1),
                "mi_rate": self.tree.weights,
                "p_value": self.p_values(),
                "margin": self.tree.weights - np.append(rivals.weights, 0)[rival],
                "runner_up": pd.Series([names[k] for k in rival], dtype=object),
                "delay": abs(delay) / self.fs,
                "delay_se": error / self.fs,
            }
        )

    def spectra(self) -> pd.DataFrame:
        """Return one row for each edge and frequency."""
        rho = unwhitened_coherency(self.sums, self.filters, self.plan)
        backward = delays(rho, self.sums.count, self.plan)[0] < 0
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            first, second = (abs(responses(side, self.plan)) for side in self.filters)
            ratio = np.sqrt(self.sums.right / self.sums.left) * first / second
            gain = abs(rho) * np.where(backward, 1 / ratio, ratio)
        return pd.DataFrame(
            {
                **self._ends(backward, len(rho)),
                "frequency": np.tile(self.plan.frequencies * self.fs, rho.shape[1]),
                "coherence": np.minimum(abs(rho) ** 2, 1).T.ravel(),
                "gain": gain.T.ravel(),
                "phase": np.angle(np.where(backward, rho.conj(), rho)).T.ravel(),
            }
        )

    def _ends(self, backward: Ints, repeats: int) -> dict[str, pd.Index]:
        pairs = np.where(backward[:, None], self.tree.pairs[:, ::-1], self.tree.pairs)
        source, target = np.repeat(pairs, repeats, axis=0).T
        return {"source": self.labels[source], "target": self.labels[target]}
