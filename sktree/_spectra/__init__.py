"""Steps 1 to 5 of the paper: from a recording to spectra and information rates."""
