"""A tree that learns a stream."""
