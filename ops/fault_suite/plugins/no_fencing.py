"""Lets a worker write to a stage that has been taken from it.

A shared commit has guards besides `ponder.hold`, so each stage is made to end without one.
"""

from ponder.runtime.context import Runtime
from ponder.runtime.jobs.handover import Slots
from ponder.runtime.stage import journal
from ponder.runtime.stage.ending import Ending
from ponder.runtime.stage.runner import StageRunner
from ponder.store.deployment.workers import WorkerRow

_ALWAYS_HOLDS = """
    CREATE OR REPLACE FUNCTION ponder.hold(job uuid, stage text, claimed integer) RETURNS boolean
    LANGUAGE sql AS 'SELECT true FROM ponder.jobs WHERE id = job FOR NO KEY UPDATE'
"""

_set_up = StageRunner.__init__


def _without_fencing(
    runner: StageRunner, runtime: Runtime, worker: WorkerRow, slots: Slots
) -> None:
    with runtime.database.transaction() as db:
        db.exec_driver_sql("SELECT pg_advisory_xact_lock(0)")  # Workers start together.
        db.exec_driver_sql(_ALWAYS_HOLDS)
    _set_up(runner, runtime, worker, slots)


StageRunner.__init__ = _without_fencing  # type: ignore[assignment]
Ending._complete_as_usual = lambda *_: False  # type: ignore[method-assign]
journal.may_defer = lambda *_: False  # type: ignore[attr-defined]
