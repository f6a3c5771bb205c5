"""Carries the runtime's stages over Celery. No other package knows Celery or Redis."""
