"""Says how a request would be run, without running it."""
