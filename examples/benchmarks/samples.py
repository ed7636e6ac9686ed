"""How many samples each method needs: N80, the length at which 80% of 20-node trees are exact.

python samples.py [trees at each length]
"""

import sys
from functools import partial

import numpy as np
from baselines import numpy_rates, scipy_rates, spanning_tree
from measure import header, row
from scipy.optimize import minimize
from scipy.stats import gmean
from sklearn.utils.parallel import Parallel, delayed
from workloads import FAMILIES, LAGGED_FAMILIES, draw_filter, lti_tree, undirected

from sktree import ChowLiuSpectralTree, DirectedLTITree

LENGTHS = [round(48 * 2 ** (k / 2)) for k in range(-1, 15)]
OTHER_FILTERS = {
    "all-pass": lambda _, rng: (np.array([-(a := rng.uniform(-0.8, 0.8)), 1]), [1, -a]),
    "echo": lambda _, rng: (np.r_[0, 1, np.zeros(rng.integers(5, 25)), 0.8], [1]),
    "30 taps": lambda _, rng: (rng.standard_normal(30), [1]),
    "moving average": lambda _, rng: (np.ones(rng.integers(4, 14)), [1]),
}


def n80(find_edges, family, n_trees, shortest=0, longest=np.inf):
    """Fit a logistic curve of exact recovery against log length, and read it at 80%."""
    draw, lengths, hits = OTHER_FILTERS.get(family, draw_filter), [], []
    for n in (n for n in LENGTHS if shortest <= n <= longest):
        count = 0
        for tree in range(n_trees):
            X, truth = lti_tree(family, 20, n, 10_007 * tree + n, draw)
            count += undirected(find_edges(X)) == undirected(truth)
            if tree == 9 and count == 0:
                break
        lengths.append(n)
        hits.append(count)
        if count >= 0.97 * n_trees:
            break
    if not hits or hits[-1] < 0.7 * n_trees:
        return np.inf
    x, won = np.log2(lengths), np.array(hits)

    def deviance(theta):
        z = np.exp(theta[1]) * (x - theta[0]) + np.log(4)
        return (won * np.logaddexp(0, -z) + (n_trees - won) * np.logaddexp(0, z)).sum()

    return max(2 ** minimize(deviance, [x[-1], 0.5], method="Nelder-Mead").x[0], float(lengths[0]))


def with_hindsight(rates, family, n_trees):
    """The least N80 over segment lengths."""
    best = np.inf
    for M in (64, 32, 128, 16, 8, 256, 2):
        find_edges = partial(lambda M, X: spanning_tree(rates(X, M)), M)
        best = min(best, n80(find_edges, family, n_trees, shortest=2 * M, longest=1.5 * best))
    return best


def fitted(estimator, family, n_trees):
    return n80(lambda X: estimator.fit(X).edges_, family, n_trees)


METHODS = {
    "correlation": partial(n80, lambda X: spanning_tree(np.corrcoef(X.T) ** 2)),
    "the paper, best M": partial(with_hindsight, numpy_rates),
    "SciPy, best M": partial(with_hindsight, scipy_rates),
    "`ChowLiuSpectralTree`": partial(fitted, ChowLiuSpectralTree()),
    "with a sine window": partial(fitted, ChowLiuSpectralTree(window="cosine", overlap=0.75)),
    "multitaper, NW = 2": partial(fitted, ChowLiuSpectralTree(window=("multitaper", 2))),
    "`DirectedLTITree`": partial(fitted, DirectedLTITree()),
}

if __name__ == "__main__":
    n_trees, table = int(sys.argv[1]) if len(sys.argv) > 1 else 40, {}
    header("family", *METHODS)
    families = (*FAMILIES, *OTHER_FILTERS)
    found = Parallel(-1, return_as="generator")(
        delayed(method)(family, n_trees) for family in families for method in METHODS.values()
    )
    for family in families:
        table[family] = [next(found) for _ in METHODS]
        row(family, *[round(n) if np.isfinite(n) else "never" for n in table[family]])
    lagged = np.array([table[family] for family in LAGGED_FAMILIES])
    row("gain on the first six", "", *gmean(lagged[:, 1:2] / lagged[:, 1:]))
