"""Columns with few distinct values, searched by counting."""
