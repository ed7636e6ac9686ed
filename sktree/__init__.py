"""Find how a network is wired from recordings at its nodes."""

from . import theory
from ._chow_liu import ChowLiuSpectralTree
from ._directed import DirectedLTITree
from ._display import EdgeSpectraDisplay, RateMatrixDisplay, TreeDisplay
from ._graphs.metrics import tree_metrics
from ._scoring import edge_recovery_score, information_score, make_recovery_scorer
from ._simulator import LTITreeSimulator
from ._support import edge_support

__version__ = "0.1.0"

__all__ = [
    "ChowLiuSpectralTree",
    "DirectedLTITree",
    "EdgeSpectraDisplay",
    "LTITreeSimulator",
    "RateMatrixDisplay",
    "TreeDisplay",
    "edge_recovery_score",
    "edge_support",
    "information_score",
    "make_recovery_scorer",
    "theory",
    "tree_metrics",
]
