"""Memory, cancelling, random draws, sorting, encoded tables and the node form."""
