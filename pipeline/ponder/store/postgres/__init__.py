"""Connections, statements and commits, whatever the tables."""
