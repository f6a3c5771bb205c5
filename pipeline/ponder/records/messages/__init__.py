"""A conversation's messages, and their parts."""
