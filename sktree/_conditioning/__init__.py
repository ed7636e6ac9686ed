"""Whiten each channel, and deal with its gaps, outliers and confounders."""
