"""Algorithms on trees."""
