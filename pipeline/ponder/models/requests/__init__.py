"""Builds each attempt at a model, as its provider wants it."""
