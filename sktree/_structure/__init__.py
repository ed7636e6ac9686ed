"""From weights to a network."""
