"""Publishes stages as the links and chords of a job's Celery canvas. Messages hold only IDs."""

import json
import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from celery import Celery, chord, group
from celery.canvas import Signature

from ponder.reasoning.stage import StageFailed
from ponder.runtime.context import Delivery
from ponder.runtime.roster import Roster
from ponder.settings import Config
from ponder.store.work.jobs import Address

logger = logging.getLogger(__name__)

ADVANCE = "advance"
REPORTER = "ponder"
"""The sender of the events about whole jobs, which is no worker."""

_CODE = re.compile(r"[\w.-]{1,64}", re.ASCII)
"""A strategy chooses its own codes. One that does not look like a code may quote a user."""

_Task = tuple[str, tuple[str, ...]]
"""A kind of task, and its arguments."""


class Chord(NamedTuple):
    group_id: str
    body: "Signature[Any]"


def task_name(kind: str) -> str:
    return f"ponder.{kind}"


@dataclass(frozen=True)
class Canvas:
    app: Celery
    config: Config
    roster: Roster

    def dispatch(self, delivery: Delivery) -> None:
        job = delivery.job
        with _leaving_to_upkeep(f"Job {job.id}"):
            links = [self._routed(job, task) for task in _tasks(delivery)]
            able = [link for link in links if link is not None]
            body = self._routed(job, _advance(job)) if delivery.chord else None
            if body is not None and len(able) == len(links):
                members = group(able, app=self.app)
                chord(members, body, app=self.app).apply_async(root_id=str(job.id))
            else:
                for link in able:
                    link.apply_async()

    def open_chord(self, job: Address, size: int) -> Chord | None:
        """Have Redis count members that are not published. None if the body could not follow."""
        with _leaving_to_upkeep(f"Job {job.id}"):
            if (body := self._routed(job, _advance(job))) is not None:
                self.app.backend.set_chord_size(group_id := str(uuid4()), size)
                return Chord(group_id, body.set(task_id=str(uuid4())))
        return None

    def redispatch(self, deliveries: Sequence[Delivery]) -> None:
        waiting_in = cache(self._waiting_in)
        with _leaving_to_upkeep("Resending"):
            for delivery in deliveries:
                for kind, arguments in _tasks(delivery):
                    queues = self.roster.possible(delivery.job, self.config.queue_of(kind))
                    if any(repr(arguments) in waiting_in(queue) for queue in queues):
                        continue
                    if (link := self._routed(delivery.job, (kind, arguments))) is not None:
                        link.apply_async()

    def prepare(self) -> None:
        self.roster.refresh()

    def report_failure(self, job_id: UUID, code: str) -> None:
        """As the event of a failed task, which is all that Flower and its like understand."""
        code = code if _CODE.fullmatch(code) else "job_failed"
        try:
            with self.app.events.default_dispatcher(hostname=REPORTER) as events:
                events.send(
                    "task-failed",
                    uuid=str(uuid4()),
                    name=task_name("job"),
                    args=repr((str(job_id),)),
                    root_id=str(job_id),
                    received=time.time(),
                    exception=repr(StageFailed(code, code)),
                    retry=True,
                    retry_policy=self.app.conf.task_publish_retry_policy,
                )
        except Exception as error:  # Kombu, redis-py and Celery each raise types of their own.
            logger.warning("Flower will not show that job %s failed: %s", job_id, error)

    def queue_for(self, job: Address, kind: str) -> str | None:
        """None if no worker can take such a task."""
        return self.roster.choose(job, self.config.queue_of(kind), anywhere=kind == ADVANCE)

    def _waiting_in(self, queue: str) -> set[str]:
        """The arguments of each task in a queue, which holds about one task for each slot."""
        backend: Any = self.app.backend
        messages = backend.client.lrange(queue, 0, -1)
        return {json.loads(message)["headers"].get("argsrepr") for message in messages}

    def _routed(self, job: Address, task: _Task) -> "Signature[Any] | None":
        kind, arguments = task
        if (queue := self.queue_for(job, kind)) is None:
            return None
        options = {"queue": queue, "root_id": str(job.id), "argsrepr": repr(arguments)}
        # A queue on Redis is a list, which needs no declaring.
        plain: dict[str, Any] = {"ignore_result": True, "declare": []}
        name = task_name(kind)
        return self.app.signature(name, args=arguments, immutable=True, options=options | plain)


def _tasks(delivery: Delivery) -> list[_Task]:
    stages = [(kind, (str(delivery.job.id), key)) for key, kind in delivery.kinds.items()]
    return [*stages] or [_advance(delivery.job)]


def _advance(job: Address) -> _Task:
    return ADVANCE, (str(job.id),)


@contextmanager
def _leaving_to_upkeep(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Kombu, redis-py and Celery each raise types of their own.
        logger.warning("%s is left to the next round of upkeep: %s", subject, error)
