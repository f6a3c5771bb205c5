"""Recovers no lease and no message. Queued jobs are still admitted."""

from functools import partial

from ponder.runtime.upkeep import slots
from ponder_workers import periodic

assert callable(vars(periodic)["duties"])
vars(periodic)["duties"] = lambda runtime: {"admission": partial(slots.admit, runtime)}
