"""Sends rows through a model."""
