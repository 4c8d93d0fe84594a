"""Pictures of a model: matplotlib, HTML and DOT."""
