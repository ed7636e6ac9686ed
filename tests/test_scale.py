"""Files, clusters, devices and threads."""

import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from sktree import ChowLiuSpectralTree, LTITreeSimulator, edge_support
from sktree._spectra import tiles
from sktree._workers import Workers

from .helpers import noise


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.mark.parametrize("robust", [True, False])
def test_a_memmap_is_read_in_chunks(tmp_path, robust):
    X = LTITreeSimulator(32, random_state=0).sample(600_000).astype(np.float32)
    np.save(tmp_path / "X.npy", X)
    tree = ChowLiuSpectralTree(64, robust=robust, n_jobs=1)
    tracemalloc.start()
    rates = tree.fit(np.load(tmp_path / "X.npy", mmap_mode="r")).mi_rates_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes * 0.75
    assert_allclose(rates, tree.fit(X).mi_rates_, atol=1e-9)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.xdist_group("cluster")
@pytest.mark.filterwarnings("ignore::ResourceWarning")
class TestCluster:
    @pytest.mark.parametrize("chunks", [(777, 8), (6000, 3), (2500, 5)])
    def test_any_chunks(self, client, X, chunks):
        tree = ChowLiuSpectralTree(32, robust=False)
        assert_allclose(
            tree.fit(da.from_array(X, chunks)).mi_rates_, tree.fit(X).mi_rates_, atol=1e-9
        )

    def test_defaults_with_gaps(self, client, Tree, X):
        X[1000:1500, 2] = X[3000:3100] = X[::77, 4] = np.nan
        lazy, local = da.from_array(X, (1700, 3)), Tree().fit(X)
        tree = Tree().fit(lazy)
        assert_array_equal(tree.edges_, local.edges_)
        assert_allclose(tree.edge_table().iloc[:, 2], local.edge_table().iloc[:, 2], rtol=1e-6)
        assert tree.score(lazy) == pytest.approx(local.score(X))

    def test_wide_trials_with_a_confounder(self, client, monkeypatch):
        monkeypatch.setattr(tiles, "_WIDTH", 16)
        X = LTITreeSimulator(70, random_state=0).sample(2000).reshape(4, 500, 70)
        tree = ChowLiuSpectralTree(confounders=[5], store_rates=False)
        assert_array_equal(tree.fit(da.from_array(X, (1, 300, 30))).edges_, tree.fit(X).edges_)

    def test_support(self, client, X):
        found = [
            edge_support(ChowLiuSpectralTree(1000), Y, random_state=0)
            for Y in (da.from_array(X), X)
        ]
        assert_array_equal(*found)

    def test_unknown_chunks(self, client, X):
        lazy = da.from_array(X)
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            ChowLiuSpectralTree().fit(lazy[lazy[:, 0] > 0])

    def test_a_worker_is_lost(self, client, X, tmp_path):
        def read(block, block_id=None):
            get_worker()  # raises anywhere but on a worker
            if block_id[0] == 3 and not (tmp_path / "lost").exists():
                (tmp_path / "lost").touch()
                os._exit(1)
            return block

        lazy = da.from_array(X, (1000, 8)).map_blocks(read, meta=X[:0])
        assert_array_equal(
            ChowLiuSpectralTree().fit(lazy).edges_, ChowLiuSpectralTree().fit(X).edges_
        )
        assert (tmp_path / "lost").exists()


@pytest.mark.parametrize("library", ["array_api_strict", "torch"])
def test_other_array_libraries(library):
    # SciPy reads the variable on import, so this needs a process of its own.
    pytest.importorskip(library)
    command = [sys.executable, "-W", "error", "-m", "tests.on_device", library]
    subprocess.run(command, env=os.environ | {"SCIPY_ARRAY_API": "1"}, check=True)


@pytest.mark.parametrize(
    ("limit", "n_jobs", "expected"), [(1, None, 1), (2, None, 2), (2, -2, 1), (2, 1, 1)]
)
def test_threads_respect_limits(limit, n_jobs, expected):
    meeting = threading.Barrier(expected, timeout=30)

    def job():
        meeting.wait()
        return threading.get_ident(), blas_threads()

    with threadpool_limits(limit), Workers(n_jobs) as workers:
        threads, blas = zip(*workers.run([job] * 4, ""), strict=True)
    assert len(set(threads)) == expected
    assert set.union(*blas) == {1}


def test_concurrent_fits_restore_blas(X):
    before = blas_threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: ChowLiuSpectralTree().fit(X[:n]), range(500, 6000, 500)))
    assert blas_threads() == before


def test_an_interrupt_stops_the_remaining_tiles(monkeypatch, request):
    # A process that was started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))
    started, before, compute = [], blas_threads(), tiles.tile_rates

    def interrupt(*args):
        started.append(args)
        if args is started[0]:
            signal.raise_signal(signal.SIGINT)
        return compute(*args)

    monkeypatch.setattr(tiles, "tile_rates", interrupt)
    tree = ChowLiuSpectralTree(4, robust=False, n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        tree.fit(noise(32, 4000))
    assert len(started) < 10
    assert blas_threads() == before
    assert not hasattr(tree, "edges_")


def test_progress(Tree, X, capsys):
    Tree().fit(X)
    assert capsys.readouterr() == ("", "")
    Tree(verbose=1).fit(X)
    assert "100%" in capsys.readouterr().err


def test_the_core_needs_no_extra():
    script = """
import sys
for name in "matplotlib networkx tqdm dask array_api_compat".split():
    sys.modules[name] = None
from sktree import *
X = LTITreeSimulator(3).sample(300)
tree = ChowLiuSpectralTree().fit(X)
DirectedLTITree().fit_transform(X), tree.edge_table()
draw, show = lambda: TreeDisplay.from_estimator(tree), lambda: DirectedLTITree(verbose=1).fit(X)
for use in tree.to_networkx, draw, show:
    try:
        use()
    except ImportError as error:
        print(str(error).split(": ")[-1])
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    )
    assert printed.stdout.splitlines() == [
        f'pip install ".[{e}]"' for e in ("plot", "plot", "progress")
    ]
