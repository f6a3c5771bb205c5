"""Runs jobs through faults, and checks the record against what the outside world counted."""
