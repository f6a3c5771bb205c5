"""Recovers no lease and no message. Queued jobs are still admitted."""

from ponder_workers import periodic

assert callable(vars(periodic)["duties"])
vars(periodic)["duties"] = lambda runtime: {}
