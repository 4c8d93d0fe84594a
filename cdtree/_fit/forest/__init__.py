"""Random forests: many trees, grown on samples of one sorted table."""
