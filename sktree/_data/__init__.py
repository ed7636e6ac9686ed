"""From the user's container to a lazy recording, and what one pass tells about it."""
