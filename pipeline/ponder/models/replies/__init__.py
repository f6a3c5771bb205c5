"""Reads what a model wrote."""
