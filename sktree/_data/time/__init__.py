"""What the rows' times mean. `index.read_index` is the one place that decides it.

Rows are never reordered, reversed or rescaled on a guess. Where two readings are possible, the
input is refused with both named.
"""
