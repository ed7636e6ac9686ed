"""Time, memory and the machine's limit."""

import time
import tracemalloc

import numpy as np


def seconds(function, budget=2.0):
    """The best of as many calls as fit in the budget: at least two, unless one is over 5 s."""
    times = []
    while (
        not times or (sum(times) < budget and len(times) < 50) or (len(times) < 2 and times[0] < 5)
    ):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(function):
    """The most that a call has allocated at once."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def blas_limit(n_samples, n_channels, dtype=np.float64):
    """The seconds that 2 N p² operations take at the rate of a large matrix product."""
    a, b = np.random.default_rng(0).standard_normal((2, 3000, 3000)).astype(dtype)
    return n_samples * n_channels**2 / 3000**3 * seconds(lambda: a @ b, budget=1.5)


def row(*cells):
    """Print one row of a Markdown table."""
    texts = [
        (f"{c:,.0f}" if c >= 100 else f"{c:.3g}") if isinstance(c, float) else str(c) for c in cells
    ]
    print("|", " | ".join(texts), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
