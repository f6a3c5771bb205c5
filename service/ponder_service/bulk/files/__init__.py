"""Reads files of queries, and writes their results."""
