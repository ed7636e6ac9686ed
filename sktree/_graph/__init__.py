"""Algorithms on weighted graphs."""
