"""Scores, metrics and a simulator to judge trees by."""
