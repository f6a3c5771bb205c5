"""`ponder batch`: a job for each row."""
