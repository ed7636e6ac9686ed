"""Pictures of a fitted tree, in the style of scikit-learn's displays."""

from ._matrix import RateMatrixDisplay
from ._spectra import EdgeSpectraDisplay
from ._tree import TreeDisplay

__all__ = ["EdgeSpectraDisplay", "RateMatrixDisplay", "TreeDisplay"]
