"""Submits jobs, runs their stages, advances them and recovers them. It knows nothing of Celery."""

import ponder.reasoning.strategies  # noqa: F401 - declares the built-in modes and their stages
