"""Score recordings whose wiring is known, beside what a user would run instead.

    python networks.py FOLDER

Each network is a subfolder with two files. series.csv, which may be compressed, has time in its
first column and a channel in each other. edges.csv has the columns "parent" and "child", which
name channels. Other subfolders are skipped.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from baselines import scipy_rates, spanning_tree
from measure import header, row
from sklearn.metrics import roc_auc_score
from workloads import undirected

from sktree import ChowLiuSpectralTree, DirectedLTITree, SpectralNetwork, edge_support

BASELINES = {
    "correlation": lambda X: abs(np.corrcoef(X.T)),
    "of differences": lambda X: abs(np.corrcoef(np.diff(X, axis=0).T)),
    "SciPy coherence": lambda X: scipy_rates(X, 64),
}
COLUMNS = ["possible", *BASELINES, "spectral", "network", "directed", "and pointed right"]
MANY_ROWS = 10_000  # complete ones, with which a user would drop the others and not interpolate
TRUSTED = 0.95


def read_network(folder):
    """The recording, and its true (parent, child) edges by position."""
    frame = pd.read_csv(next(folder.glob("series.csv*")), index_col=0)
    if not pd.api.types.is_numeric_dtype(frame.index):
        frame.index = pd.to_datetime(frame.index)
    names = pd.read_csv(folder / "edges.csv", dtype=str)[["parent", "child"]].to_numpy()
    return frame, {(frame.columns.get_loc(a), frame.columns.get_loc(b)) for a, b in names}


def baseline_edges(weigh, frame):
    complete = frame.dropna()
    filled = frame.reset_index(drop=True).interpolate(limit_direction="both")
    X = (complete if len(complete) > MANY_ROWS else filled).to_numpy(dtype=float)
    varies = np.ptp(X, axis=0) > 0
    weights = np.nan_to_num(weigh(X), nan=1e3, posinf=1e3)  # exact copies
    return spanning_tree(weights * np.outer(varies, varies))


def score_network(frame, truth):
    """The counts under `COLUMNS`, and the spectral tree's edges with `support` and `right`."""
    links = undirected(truth)
    spectral, directed = ChowLiuSpectralTree().fit(frame), DirectedLTITree().fit(frame)
    found = [baseline_edges(weigh, frame) for weigh in BASELINES.values()]
    network = SpectralNetwork(junctions=False, loops=False).fit(frame)
    found += [spectral.edges_, network.edges_, directed.edges_]
    counts = [len(undirected(edges) & links) for edges in found]
    pointed = len(set(map(tuple, directed.edges_.tolist())) & truth)
    table = spectral.edge_table(support=edge_support(spectral, frame, random_state=0))
    table["right"] = [tuple(pair) in links for pair in spectral.edges_.tolist()]
    return [min(len(links), frame.shape[1] - 1), *counts, pointed], table[["support", "right"]]


def main(root):
    folders = sorted(path.parent for path in Path(root).glob("*/edges.csv"))
    if not folders:
        sys.exit(f"No subfolder of {root} holds an edges.csv.")
    header("right edges", *COLUMNS)
    totals, tables = np.zeros(len(COLUMNS), dtype=int), []
    for folder in folders:
        counts, table = score_network(*read_network(folder))
        row(folder.name, *counts)
        totals += counts
        tables.append(table)
    row("total", *totals)

    edges = pd.concat(tables)
    trusted = edges.query("support > @TRUSTED")["right"]
    print(f"\n{trusted.sum()} of the {len(trusted)} edges with support over {TRUSTED} are right.")
    if edges["right"].nunique() == 2:
        print(f"Support has an AUC of {roc_auc_score(edges['right'], edges['support']):.3f}.")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # of copies, gaps and the like, which such recordings have
    main(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
