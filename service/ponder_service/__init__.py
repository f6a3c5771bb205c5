"""What people run: the command line, and the embedded stack behind it."""
