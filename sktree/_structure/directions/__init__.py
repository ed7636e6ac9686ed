"""Weigh, orient and fit the edges of a directed tree."""
