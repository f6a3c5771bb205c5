"""Measures speed and scale on real servers. docs/performance.md gives the method."""
