"""The Celery tasks: one for each kind of stage, and the one that runs a job's strategy."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from celery import Celery, Task, current_task
from celery.exceptions import Ignore
from celery.signals import task_unknown

from ponder.errors import PonderError, Unavailable
from ponder.reasoning.stage import STAGES, StageFailed
from ponder.runtime.stage.runner import StageRunner
from ponder.store.work import advances
from ponder_workers.canvas import ADVANCE, task_name
from ponder_workers.slots import CelerySlots


def register_tasks(app: Celery, runner: StageRunner, slots: CelerySlots) -> None:
    class Advance(Task):  # type: ignore[type-arg]
        def apply_async(self, args: Any = None, *more: Any, **options: Any) -> Any:
            """A chord's body starts in the slot of its last member."""
            is_body = current_task and current_task.request.chord
            if is_body and slots.may_start(options.get("queue")):
                return slots.start(ADVANCE, args)
            return super().apply_async(args, *more, **options)

    def run_stage(task: "Task[Any, None]", request_id: str, key: str) -> None:
        if not runner.run(UUID(request_id), key, in_chord=bool(task.request.chord)):
            # Returning would count this task as a finished member of its chord.
            raise Ignore

    def advance(request_id: str) -> None:
        runner.advancer.advance(UUID(request_id))

    for kind in STAGES:
        app.task(name=task_name(kind), bind=True, shared=False, throws=(StageFailed,))(run_stage)
    app.task(name=task_name(ADVANCE), base=Advance, shared=False, throws=(Unavailable,))(advance)


@contextmanager
def parking_unknown_stages(runner: StageRunner) -> Iterator[None]:
    """Celery drops a task that this code lacks, and its stage could be resent for ever.

    An advance parks the job if its strategy has changed, and otherwise does nothing.
    """

    def advance(message: Any, **_: object) -> None:
        database = runner.runtime.database
        with suppress(PonderError, KeyError, TypeError, ValueError), database.statements() as db:
            advances.owe(db, UUID(message.headers["root_id"]))

    task_unknown.connect(advance)
    try:
        yield
    finally:
        task_unknown.disconnect(advance)
