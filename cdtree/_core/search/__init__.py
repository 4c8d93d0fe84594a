"""The best test, from a column's statistics."""
