"""What `SpectralNetwork` finds beyond a tree, what it invents, and what it costs."""

import networkx as nx
import numpy as np
from measure import header, megabytes, row, seconds
from sklearn.utils.parallel import Parallel, delayed
from workloads import (
    FAMILIES,
    NUISANCES,
    diffusion,
    hidden_junctions,
    lti_tree,
    noisy_sensors,
    splits,
    undirected,
    with_nuisance,
)

from sktree import ChowLiuSpectralTree, SpectralNetwork

SEEDS = range(30)
LAGGED = ("fir", "lowpass", "delay", "resonant")


def plain(family, n_samples, nuisance=None):
    """The runs with no junction and no loop, and the true tree or the Chow-Liu one."""
    hits = 0
    for seed in SEEDS:
        X, truth = lti_tree(family, 20, n_samples, seed)
        X = with_nuisance(X, nuisance, seed) if nuisance else X
        found = undirected(SpectralNetwork().fit(X).edges_)
        hits += found == undirected(truth) or found == undirected(
            ChowLiuSpectralTree().fit(X).edges_
        )
    return hits


def exact_splits(family, n_hidden):
    cases = (hidden_junctions(family, seed, n_hidden) for seed in SEEDS)
    return sum(
        splits(SpectralNetwork().fit(X).edges_, X.shape[1]) == splits(truth, X.shape[1])
        for X, truth in cases
    )


def wrong_edges(family, estimator):
    cases = (noisy_sensors(family, seed) for seed in SEEDS)
    wrong = [len(undirected(truth) - undirected(estimator.fit(X).edges_)) for X, truth in cases]
    return f"{np.mean(wrong):.2f}"


def exact_loops(n_loops):
    cases = (diffusion(seed, n_loops) for seed in SEEDS)
    return sum(undirected(SpectralNetwork().fit(X).edges_) == truth for X, truth in cases)


def all_at_once(seed, with_driver):
    """Two junctions, a loop and perhaps a driver. Tells which counts are right, and if all is."""
    X, edges = hidden_junctions("fir", seed, n_hidden=2)
    rng, graph, n_channels = np.random.default_rng(seed), nx.Graph(list(edges)), X.shape[1]
    leaves = [node for node in range(n_channels) if graph.degree(node) == 1]
    first, second = max(
        ((a, b) for a in leaves for b in leaves),
        key=lambda ends: nx.shortest_path_length(graph, *ends),
    )
    X[2:, second] += X[:-2, first]
    graph.add_edge(first, second)
    if with_driver:
        driver = rng.standard_normal(len(X))
        heard = [np.convolve(driver, rng.normal(0, 3**-0.5, 3), "same") for _ in range(n_channels)]
        X += np.transpose(heard) * X.std(axis=0)

    network = SpectralNetwork().fit(X)
    found = nx.Graph(network.edges_.tolist())
    for one in (graph, found):
        nx.set_node_attributes(one, {node: min(node, n_channels) for node in one}, "name")
    return (
        network.n_junctions_ == len(graph) - n_channels,
        found.size() == len(found),
        network.n_drivers_ == with_driver,
        nx.is_isomorphic(graph, found, node_match=lambda a, b: a == b),
    )


if __name__ == "__main__":
    run = Parallel(-1)
    header(f"plain trees, of {len(SEEDS)}", *FAMILIES)
    for n in (2000, 50_000):
        row(f"{n:,} rows", *run(delayed(plain)(family, n) for family in FAMILIES))
    header(f"plain trees, of {len(SEEDS)}", *NUISANCES)
    for family in LAGGED[:2]:
        row(family, *run(delayed(plain)(family, 4096, nuisance) for nuisance in NUISANCES))

    header("", *LAGGED)
    for name, n_hidden in (("3 junctions", 3), ("all branching nodes", 20)):
        row(f"exact with {name} hidden", *run(delayed(exact_splits)(f, n_hidden) for f in LAGGED))
    for estimator in (ChowLiuSpectralTree(), SpectralNetwork(junctions=False, loops=False)):
        wrong = run(delayed(wrong_edges)(family, estimator) for family in LAGGED)
        row(f"wrong edges under noisy sensors, `{estimator}`", *wrong)
    header("exact diffusion", "no loop", "1 loop", "3 loops")
    row("", *run(map(delayed(exact_loops), (0, 1, 3))))
    header("2 junctions, 1 loop", "junctions", "loops", "drivers", "exact")
    for with_driver in (False, True):
        right = np.sum(run(delayed(all_at_once)(seed, with_driver) for seed in SEEDS), axis=0)
        row("and a driver" if with_driver else "alone", *right)

    header("8,192 rows", "seconds", "spectral fits", "MB")
    for n_channels in (20, 500):
        X = lti_tree("fir", n_channels, 8192, 0, snr=3)[0]
        noise = np.random.default_rng(0).standard_normal(X.shape) * X.std(axis=0) / 2
        for name, Y in (("a tree", X), ("noisy sensors", X + noise)):
            fit, usual = (
                lambda E=E, Y=Y: E().fit(Y) for E in (SpectralNetwork, ChowLiuSpectralTree)
            )
            row(
                f"{n_channels} channels, {name}",
                t := seconds(fit),
                t / seconds(usual),
                megabytes(fit),
            )
