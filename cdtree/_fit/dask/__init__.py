"""Fits on a Dask table, whose rows stay on their workers. This is imported when the first one arrives."""
