"""Local models: their weights, and the servers that run them."""
