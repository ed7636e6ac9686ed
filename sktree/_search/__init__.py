"""Weigh pairs of channels, and choose the plan that weighs them best."""
