"""A stage's calls to tools."""
