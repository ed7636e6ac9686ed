"""Arrays, checks and workers. Nothing here knows about recordings or trees."""
