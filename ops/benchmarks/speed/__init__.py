"""Measures speed and scale on real servers. docs/explanation/performance.md gives the method."""
