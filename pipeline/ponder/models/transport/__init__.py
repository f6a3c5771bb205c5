"""Sends one request to a provider, and gives back what it completed."""
