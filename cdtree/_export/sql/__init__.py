"""A model as SQL."""
