"""Measurements that run apart from the suite itself."""
