"""Accuracy against cost, for evals and fits."""
