"""The public estimators and their tables."""
