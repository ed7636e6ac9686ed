"""Whole fits beside expert NumPy, other libraries and the BLAS limit.

Needs the `benchmark` extra, unless run with --no-libraries.
"""

import sys

import numpy as np
from baselines import mne_rates, nitime_rates, numpy_rates, scipy_rates, spanning_tree
from measure import blas_limit, header, megabytes, row, seconds
from scipy.stats import gmean
from workloads import SPEED_SHAPES, lti_tree

from sktree import ChowLiuSpectralTree

LIBRARIES = {"mne-connectivity": mne_rates, "nitime": nitime_rates, "SciPy": scipy_rates}
# Beyond these the libraries take many minutes or gigabytes.
MOST_CHANNELS = {"mne-connectivity": 4000, "nitime": 1000, "SciPy": 200}


def compare(n_samples, n_channels, M, libraries):
    X, _ = lti_tree("fir", n_channels, n_samples, seed=0)
    methods = {
        "defaults": lambda: ChowLiuSpectralTree().fit(X),
        "plain": lambda: ChowLiuSpectralTree(M, robust=False).fit(X),
        "NumPy": lambda: spanning_tree(numpy_rates(X, M)),
    }
    for name, rates in libraries.items():
        if n_channels <= MOST_CHANNELS[name]:
            methods[name] = lambda rates=rates: spanning_tree(rates(X, M))
    times = {name: 1e3 * seconds(method) for name, method in methods.items()}
    times["BLAS limit"] = 1e3 * blas_limit(n_samples, n_channels)
    brief = [name for name in methods if times[name] < 30_000]  # tracing is slow
    return times, {name: megabytes(methods[name]) for name in brief}


if __name__ == "__main__":
    libraries = {} if "--no-libraries" in sys.argv else LIBRARIES
    results = [compare(*shape, libraries) for shape in SPEED_SHAPES]
    for title, tables in zip(("ms", "MB"), zip(*results, strict=True), strict=True):
        header(f"N × p, M ({title})", *tables[0])
        for (n, p, M), table in zip(SPEED_SHAPES, tables, strict=True):
            row(f"{n:,} × {p:,}, {M}", *[table.get(name, "") for name in tables[0]])

    times = [table for table, _ in results[1:]]
    print("\nTimes as fast as the others: the geometric mean above the smallest shape, and each")
    others = {"NumPy": [table["NumPy"] for table in times]}
    if libraries:
        others["the fastest library"] = [min(t.get(n, np.inf) for n in libraries) for t in times]
    for ours in ("defaults", "plain"):
        for name, theirs in others.items():
            ratios = np.divide(theirs, [table[ours] for table in times])
            print(f"  {ours}, {name}: {gmean(ratios):.2f}, from", *ratios.round(2))
