"""Runs many jobs from a file."""
