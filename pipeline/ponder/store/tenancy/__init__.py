"""Tenants, and what each owns besides its jobs."""
