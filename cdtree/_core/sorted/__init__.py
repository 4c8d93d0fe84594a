"""Columns as sorted lists of rows."""
