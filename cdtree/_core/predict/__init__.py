"""From encoded cells to answers."""
