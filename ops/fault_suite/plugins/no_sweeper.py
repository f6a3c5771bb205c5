"""Recovers no lease and no message. Queued jobs are still admitted."""

from ponder.runtime.jobs import admission
from ponder.runtime.upkeep import sweeper

assert callable(sweeper.sweep)
sweeper.sweep = lambda runtime, **_: admission.admit(runtime)
