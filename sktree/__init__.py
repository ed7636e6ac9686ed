from ._chow_liu import ChowLiuSpectralTree
__version__ = "0.1.0"
