"""Publishes stages as the links and chords of a job's Celery canvas. Messages hold only IDs."""

import logging
from dataclasses import dataclass
from typing import Any

from celery import Celery, chord, group
from celery.canvas import Signature

from ponder.runtime.context import Delivery
from ponder.settings import Config
from ponder_workers.app import DEFAULT_QUEUE

logger = logging.getLogger(__name__)

ADVANCE = "advance"


def task_name(kind: str) -> str:
    return f"ponder.{kind}"


def queues_in_use(config: Config) -> list[str]:
    return sorted(
        {DEFAULT_QUEUE, *(stage.queue for stage in config.stages.values() if stage.queue)}
    )


def private_queue(worker: str) -> str:
    return f"ponder.private.{worker}"


@dataclass(frozen=True)
class Canvas:
    app: Celery
    config: Config

    def dispatch(self, delivery: Delivery) -> None:
        links = [self._task(delivery, kind, key) for key, kind in delivery.kinds.items()]
        try:
            if delivery.chord:
                body = self._task(delivery, ADVANCE)
                chord(group(links, app=self.app), body, app=self.app).apply_async(
                    root_id=str(delivery.request_id)
                )
            else:
                for link in links:
                    link.apply_async()
        except Exception as error:  # Kombu, redis-py and Celery each raise types of their own.
            logger.warning("Job %s is left to the sweeper: %s", delivery.request_id, error)

    def _task(self, delivery: Delivery, kind: str, *arguments: str) -> "Signature[Any]":
        request_id = str(delivery.request_id)
        if delivery.private_worker:
            queue = private_queue(delivery.private_worker)
        else:
            queue = self.config.stage(kind).queue or DEFAULT_QUEUE
        return self.app.signature(
            task_name(kind),
            args=(request_id, *arguments),
            immutable=True,
            # A queue on Redis is a list, which needs no declaring.
            options={"queue": queue, "root_id": request_id, "ignore_result": True, "declare": []},
        )
