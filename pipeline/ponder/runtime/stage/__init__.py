"""One stage's run on a worker."""
