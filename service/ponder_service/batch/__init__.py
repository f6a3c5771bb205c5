"""`ponder batch`: reads a file of queries, runs a job for each, and writes the results."""
