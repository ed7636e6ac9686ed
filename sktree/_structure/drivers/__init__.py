"""Unrecorded signals that reach many channels: counting them, fitting them, taking them out."""
