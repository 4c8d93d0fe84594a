"""A model in the user's own names and values."""
