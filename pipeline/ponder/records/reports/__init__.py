"""What callers ask of the record beyond one job, and the answers."""
