"""Exact, fast decision trees for real tables."""
