"""Recovers no lease and no message. Queued jobs are still admitted."""

from ponder.runtime import advancing, recovery

assert recovery.sweep
recovery.sweep = lambda runtime, **_: advancing.admit(runtime)
