"""Judges requests, answers and chains in code, with no model."""
