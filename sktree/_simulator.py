"""A network of known wiring to test against."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import fft, signal

from ._arrays import Floats, Ints, slices
from ._checks import check_generator, is_between, is_integer, is_word, require

Filter: TypeAlias = tuple[Floats, Floats]

_DEFAULT_NODES = 10


def _resonator(rng: np.random.Generator) -> tuple[Any, Any]:
    pole = rng.uniform(0.8, 0.95) * np.exp(1j * rng.uniform(0.2, 2.9))
    return [0, 1], [1, -2 * pole.real, abs(pole) ** 2]


_FAMILIES: dict[str, Callable[[np.random.Generator], tuple[Any, Any]]] = {
    "fir": lambda rng: (rng.standard_normal(6), [1]),
    "delay": lambda rng: ([0] * rng.integers(1, 20) + list(rng.standard_normal(3)), [1]),
    "lowpass": lambda rng: ([0, 1], [1, -rng.uniform(0.5, 0.9)]),
    "resonant": _resonator,
}


class LTITreeSimulator:
    """A tree of linear time-invariant systems, as in the paper's equation 1.

    The root is white Gaussian noise of variance 1. Every other node is a filtered copy of its
    parent plus its own white noise. The network is drawn once, at construction.

    Parameters
    ----------
    n_nodes : int, default=10
        The number of nodes. Pairs given in `topology` or `filters` imply it.
    topology : {"random", "chain", "star"} or (parent, child) pairs, default="random"
        "random" gives each node a parent among the nodes before it.
    filters : {"fir", "delay", "lowpass", "resonant"} or dict, default="fir"
        Six random taps; three after a delay of 1 to 19 samples; one real pole; or a pair of
        complex poles. A dict ``{(parent, child): (b, a)}`` is used as given.
    snr : float, default=1.0
        The power that a drawn filter passes to its child, over the child's own noise.
    noise_power : float, default=1.0
        The variance of each node's own noise.
    random_state : int, Generator or RandomState, default=None
        Seeds the network, and the samples that are given no seed of their own.

    Attributes
    ----------
    n_nodes : int
    edges : ndarray of shape (n_nodes - 1, 2)
        (parent, child) pairs. A parent comes before its children.
    filters : dict
        ``{(parent, child): (b, a)}``.
    noise_power : float

    Examples
    --------
    >>> network = LTITreeSimulator(filters={(0, 1): ([0, 0, 1], [1])})
    >>> network.sample(100).shape
    (100, 2)
    >>> print(network.mi_rates[0, 1].round(4))  # log(1 + snr) / 2
    0.3466
    """

    def __init__(
        self,
        n_nodes: int = _DEFAULT_NODES,
        *,
        topology: str | Iterable[tuple[int, int]] = "random",
        filters: str | Mapping[tuple[int, int], tuple[Any, Any]] = "fir",
        snr: float = 1.0,
        noise_power: float = 1.0,
        random_state: Any = None,
    ) -> None:
        require("n_nodes", n_nodes, is_integer(n_nodes, 2), "an integer of at least 2")
        require("snr", snr, is_between(snr, 0), "a positive number")
        require("noise_power", noise_power, is_between(noise_power, 0), "a positive number")
        known = isinstance(filters, Mapping) or is_word(filters, *_FAMILIES)
        require("filters", filters, known, f"one of {list(_FAMILIES)} or a dict of (b, a)")
        self._rng = check_generator(random_state)
        if isinstance(filters, Mapping) and is_word(topology, "random"):
            self.edges = _check_tree("filters", list(filters), n_nodes)
        elif isinstance(topology, str):
            self.edges = _draw_tree(topology, n_nodes, self._rng)
        else:
            self.edges = _check_tree("topology", topology, n_nodes)
        self.n_nodes, self.noise_power = len(self.edges) + 1, float(noise_power)
        pairs = [(parent, child) for parent, child in self.edges.tolist()]
        if isinstance(filters, str):
            self.filters = self._draw_filters(pairs, _FAMILIES[filters], snr)
        else:
            require("filters", list(filters), set(filters) == set(pairs), f"keyed by {pairs}")
            self.filters = {pair: _check_filter(pair, filters[pair]) for pair in pairs}

    def __repr__(self) -> str:
        return f"<LTITreeSimulator of {self.n_nodes} nodes>"

    def sample(self, n_samples: int, *, random_state: Any = None, as_frame: bool = False) -> Any:
        """Record every node.

        Parameters
        ----------
        n_samples : int
            The number of rows.
        random_state : int, Generator or RandomState, default=None
            None continues the simulator's own stream, so each call gives new data.
        as_frame : bool, default=False
            Return a DataFrame with the columns "x0", "x1", and so on.

        Returns
        -------
        ndarray or DataFrame of shape (n_samples, n_nodes)
            Stationary from its first row.
        """
        require("n_samples", n_samples, is_integer(n_samples, 1), "an integer of at least 1")
        rng = self._rng if random_state is None else check_generator(random_state)
        # Time is a circle, so no row is a beginning. An unused arc keeps the two ends apart.
        unused = 8 * max(self._memories)
        x = rng.standard_normal((self.n_nodes, n_samples + unused))
        for ((parent, child), (b, a)), memory in zip(
            self.filters.items(), self._memories, strict=True
        ):
            past = np.concatenate([x[parent, -memory:], x[parent]])
            passed = (
                np.convolve(past, b)[: len(past)] if len(a) == 1 else signal.lfilter(b, a, past)
            )
            x[child] = np.sqrt(self.noise_power) * x[child] + passed[memory:]
        X = np.ascontiguousarray(x[:, :n_samples].T)
        return pd.DataFrame(X, copy=False).add_prefix("x") if as_frame else X

    def coherences(self, n_frequencies: int | None = None) -> Floats:
        """Return each edge's exact squared coherence.

        Parameters
        ----------
        n_frequencies : int, default=None
            Frequency k is ``(k + 0.5) / (2 * n_frequencies)`` cycles per sample. None takes
            enough of them for the edges' rates to settle to 1e-10.

        Returns
        -------
        ndarray of shape (n_nodes - 1, n_frequencies)
            In the order of `edges`. That of any pair is the product along its path.
        """
        if n_frequencies is None:
            fine = self.coherences(
                max(64, *(len(np.trim_zeros(b)) for b, _ in self.filters.values()))
            )
            while fine.size < 2**24:
                coarse, fine = fine, self.coherences(2 * fine.shape[1])
                if abs(np.log1p(-coarse).mean(1) - np.log1p(-fine).mean(1)).max() < 1e-10:
                    return coarse
            return fine
        power = {self.edges[0, 0]: np.ones(n_frequencies)}
        for (parent, child), (b, a) in self.filters.items():
            power[child] = _squared_gain(b, a, n_frequencies) * power[parent] + self.noise_power
        return 1 - self.noise_power / np.array([power[child] for child in self.edges[:, 1]])

    @cached_property
    def mi_rates(self) -> Floats:
        """The exact rate of every pair, by equation 5, in nats per sample."""
        edge, n = self.coherences(), self.n_nodes
        place = np.argsort(np.r_[self.edges[0, 0], self.edges[:, 1]])
        rates = np.zeros((n, n))
        for some in slices(edge.shape[1], 2**24 // n**2):
            pair = np.ones((n, n, some.stop - some.start))
            for node, parent in enumerate(place[self.edges[:, 0]], start=1):
                pair[node, :node] = pair[:node, node] = pair[parent, :node] * edge[node - 1, some]
                rates[node, :node] -= np.log1p(-pair[node, :node]).sum(axis=1)
        return (rates + rates.T)[np.ix_(place, place)] / (2 * edge.shape[1])

    @cached_property
    def _memories(self) -> list[int]:
        """The samples after which each filter has forgotten its input."""
        radii = [
            abs(np.roots(a)).max(initial=0) if len(a) > 1 else 0 for _, a in self.filters.values()
        ]
        tails = [int(np.log(1e-6) / np.log(radius)) if radius else 0 for radius in radii]
        return [len(b) + tail for (b, _), tail in zip(self.filters.values(), tails, strict=True)]

    def _draw_filters(
        self, pairs: list[tuple[int, int]], draw: Callable[..., Any], snr: float
    ) -> dict[tuple[int, int], Filter]:
        power, filters = {pairs[0][0]: np.ones(256)}, {}
        for parent, child in pairs:
            b, a = (np.asarray(part, dtype=float) for part in draw(self._rng))
            passed = _squared_gain(b, a, 256) * power[parent]
            squared_gain = snr * self.noise_power / passed.mean()
            power[child] = squared_gain * passed + self.noise_power
            filters[parent, child] = b * np.sqrt(squared_gain), a
        return filters


def _squared_gain(b: Floats, a: Floats, n_frequencies: int) -> Floats:
    def squared(taps: Floats) -> Floats:
        times = -(-len(taps) // (4 * n_frequencies))
        return abs(fft.rfft(taps, 4 * n_frequencies * times)[times :: 2 * times]) ** 2

    return squared(b) if len(a) == 1 else squared(b) / squared(a)


def _draw_tree(topology: str, n_nodes: int, rng: np.random.Generator) -> Ints:
    names = ("random", "chain", "star")
    require(
        "topology", topology, topology in names, f"one of {list(names)} or (parent, child) pairs"
    )
    children = np.arange(1, n_nodes)
    parents = (
        rng.integers(children) if topology == "random" else (children - 1) * (topology == "chain")
    )
    return np.c_[parents, children]


def _check_tree(name: str, given: Any, n_nodes: int) -> Ints:
    """Return the pairs with each parent before its children."""
    pairs = list(given) if np.iterable(given) else []
    shaped = all(np.shape(pair) == (2,) and all(is_integer(n, 0) for n in pair) for pair in pairs)
    require(
        name, given, shaped and len(pairs) > 0, "given as (parent, child) pairs of node numbers"
    )
    children: dict[int, list[int]] = {}
    for parent, child in pairs:
        children.setdefault(parent, []).append(child)
    roots = set(range(len(pairs) + 1)) - {child for _, child in pairs}
    order, edges = list(roots), []
    for node in order if len(roots) == 1 else ():
        order += children.get(node, [])
        edges += [(node, child) for child in children.get(node, [])]
    expected = "one tree over the nodes 0, 1, 2, ..., with no cycle and no node with two parents"
    require(name, pairs, len(edges) == len(pairs), expected)
    require(
        "n_nodes", n_nodes, n_nodes in (_DEFAULT_NODES, len(order)), f"{len(order)}, as in {name}"
    )
    return np.array(edges, dtype=np.intp)


def _check_filter(pair: tuple[int, int], given: Any) -> Filter:
    name = f"filters[{pair}]"
    try:
        b, a = (np.atleast_1d(np.array(part, dtype=float)) for part in given)
    except (TypeError, ValueError):
        b = a = np.empty(0)
    finite = all(part.ndim == 1 and part.any() and np.isfinite(part).all() for part in (b, a))
    require(name, given, finite and a[0] != 0, "coefficients (b, a), not all zero, with a[0] != 0")
    radius = abs(np.roots(a)).max(initial=0)
    if radius >= 1 - 1e-6:
        raise ValueError(
            f"{name} is unstable: it has a pole at radius {radius:g}. Move the roots of a inside "
            "the unit circle."
        )
    return b / a[0], a / a[0]
