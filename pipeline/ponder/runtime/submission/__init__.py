"""Accepts jobs."""
