"""Growing and pruning, from a training set and settings."""
