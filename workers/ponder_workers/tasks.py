"""The Celery tasks: one for each kind of stage, and the body of every chord."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from celery import Celery, Task
from celery.exceptions import Ignore
from celery.signals import task_unknown

from ponder.errors import PonderError, Unavailable
from ponder.reasoning.stage import STAGES
from ponder.runtime.jobs import admission
from ponder.runtime.stage.runner import StageFailed, StageRunner
from ponder_workers.canvas import ADVANCE, task_name


def register_tasks(app: Celery, runner: StageRunner) -> None:
    def run_stage(task: "Task[Any, None]", request_id: str, key: str) -> None:
        if not runner.run(UUID(request_id), key, in_chord=bool(task.request.chord)):
            # Returning would count this task as a finished member of its chord.
            raise Ignore

    def advance(request_id: str) -> None:
        admission.advance_and_admit(runner.runtime, UUID(request_id))

    for kind in STAGES:
        app.task(name=task_name(kind), bind=True, shared=False, throws=(StageFailed,))(run_stage)
    app.task(name=task_name(ADVANCE), shared=False, throws=(Unavailable,))(advance)


@contextmanager
def parking_unknown_stages(runner: StageRunner) -> Iterator[None]:
    """Celery drops a task that this code lacks, and its job would be resent for ever."""

    def advance(message: Any, **_: object) -> None:
        with suppress(PonderError, KeyError, TypeError, ValueError):
            admission.advance_and_admit(runner.runtime, UUID(message.headers["root_id"]))

    task_unknown.connect(advance)
    try:
        yield
    finally:
        task_unknown.disconnect(advance)
