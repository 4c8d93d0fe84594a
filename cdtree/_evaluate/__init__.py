"""Scores of models and of columns."""
