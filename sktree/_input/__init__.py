"""From whatever the user passed to a surveyed recording."""
