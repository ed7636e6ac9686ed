"""Make every channel centred, white and free of gaps and wild values. No true rate changes."""
