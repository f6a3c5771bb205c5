"""A stage's calls to models."""
