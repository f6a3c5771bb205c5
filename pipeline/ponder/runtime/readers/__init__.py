"""What leaves the record, and who may see it."""
