"""What a spectral tree says about its edges."""
