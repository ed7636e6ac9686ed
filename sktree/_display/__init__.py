"""Pictures of a fitted tree, in the style of scikit-learn's displays."""

from .matrix import RateMatrixDisplay
from .spectra import EdgeSpectraDisplay
from .timeline import EdgeTimelineDisplay
from .tree import TreeDisplay

__all__ = ["EdgeSpectraDisplay", "EdgeTimelineDisplay", "RateMatrixDisplay", "TreeDisplay"]
