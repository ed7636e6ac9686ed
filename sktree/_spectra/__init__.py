"""From a conditioned recording to the rates of all pairs."""
