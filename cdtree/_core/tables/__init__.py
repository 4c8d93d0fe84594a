"""From raw values to encoded cells."""
