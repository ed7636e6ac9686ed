"""What can be said of a network's edges: significance, delays, likelihood and support."""
