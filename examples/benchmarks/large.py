"""The largest inputs: python large.py wide | grid | long | gpu

wide: 100,000 channels in float32. grid: a million, each allowed its neighbours. long: a 4 GB file,
as a memmap and on a cluster. gpu: PyTorch and CuPy beside the CPU, which needs SCIPY_ARRAY_API=1.
All but the last write to the temp folder.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from measure import blas_limit, header, megabytes, row, seconds
from sklearn import config_context
from workloads import lti_tree, pixels

from sktree import ChowLiuSpectralTree, EdgeConstraints, LTITreeSimulator, edge_recovery_score

PLAIN = {"segment_length": 32, "robust": False, "store_rates": False}


def save_wide(path):
    X, edges = lti_tree("fir", 100_000, 2048, seed=0)
    np.save(path, X.astype(np.float32))
    return edges


def wide(path):
    with ProcessPoolExecutor(1) as pool:  # so that making the data doesn't count as memory
        edges = pool.submit(save_wide, path).result()
    X = np.load(path)
    print(f"float32 limit: {blas_limit(*X.shape, np.float32):.0f} s")
    header("settings", "seconds", "peak GB of the process", "edges right")
    for robust in (False, True):
        start = time.perf_counter()
        tree = ChowLiuSpectralTree(**PLAIN | {"robust": robust}).fit(X)
        took, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        row(
            f"robust={robust}",
            took,
            peak * 1024 / 1e9,
            f"{edge_recovery_score(edges, tree.edges_):.3%}",
        )


def save_pixels(path, height):
    X, neighbours, edges = pixels(height, 1000)
    np.save(path, X)
    return neighbours, edges


def grid(path):
    header("grid", "GB of input", "seconds", "peak memory over the input's", "edges right")
    for height in (100, 1000):
        with ProcessPoolExecutor(1) as pool:
            neighbours, edges = pool.submit(save_pixels, path, height).result()
        X, allowed = np.load(path), EdgeConstraints(allowed=neighbours)
        tree = ChowLiuSpectralTree(constraints=allowed, store_rates=False)
        took = seconds(partial(tree.fit, X), 0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / X.nbytes
        right = edge_recovery_score(edges, tree.edges_)
        row(f"{height:,} × 1,000", X.nbytes / 1e9, took, peak, f"{right:.3%}")


def read_rows(path, start, stop):
    return np.array(np.load(path, mmap_mode="r")[start:stop])


def long(path):
    import dask
    import dask.array as da
    from distributed import Client

    network, size, count = LTITreeSimulator(64, random_state=0), 2**17, 64
    X = np.lib.format.open_memmap(path, "w+", float, (size * count, 64))
    for part in np.split(X, count):
        part[:] = network.sample(size)
    X.flush()
    parts = [dask.delayed(read_rows)(path, k * size, (k + 1) * size) for k in range(count)]
    lazy = da.concatenate([da.from_delayed(part, (size, 64), float) for part in parts])

    header("input", "settings", "seconds", "MB allocated", "same tree", "largest change in a rate")
    for name, options in {
        "M = 256, `robust=False`": PLAIN | {"segment_length": 256, "store_rates": True},
        "defaults": {},
    }.items():
        tree, expected = (
            ChowLiuSpectralTree(**options),
            ChowLiuSpectralTree(**options).fit(np.array(X)),
        )

        def report(kind, data, tree=tree, name=name, expected=expected):
            costs = seconds(lambda: tree.fit(data), 0), megabytes(lambda: tree.fit(data))
            same = np.array_equal(tree.edges_, expected.edges_)
            row(kind, name, *costs, same, abs(tree.mi_rates_ - expected.mi_rates_).max())

        report("memmap", X)
        with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
            report("two Dask workers", lazy)


def gpu(_):
    import cupy
    import torch

    header("N × p", "settings", "CPU (s)", "CuPy (s)", "PyTorch (s)", "edges right")
    for n, p, dtype, options in [
        (16_384, 1000, "f8", {"segment_length": 64, "robust": False}),
        (4096, 10_000, "f8", {}),
        (2048, 100_000, "f4", PLAIN),
    ]:
        network = LTITreeSimulator(p, random_state=0)
        X, tree, times = network.sample(n).astype(dtype), ChowLiuSpectralTree(**options), []
        for data in (X, cupy.asarray(X), torch.asarray(X, device="cuda")):
            with config_context(array_api_dispatch=True):
                skipped = data is X and p > 10_000  # see `wide`
                times.append("" if skipped else seconds(lambda t=tree, d=data: t.fit(d)))
        right = edge_recovery_score(network.edges, tree.edges_)
        row(f"{n:,} × {p:,}, {X.dtype}", options or "defaults", *times, f"{right:.3%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"wide": wide, "grid": grid, "long": long, "gpu": gpu}[sys.argv[1]](Path(folder) / "X.npy")
