"""The Celery application, set up to stay right when Redis loses or repeats messages."""

from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

import redis
from celery import Celery, bootsteps
from celery.backends.redis import RedisBackend
from celery.concurrency.thread import TaskPool
from celery.exceptions import Ignore
from celery.worker import state
from celery.worker.request import Request
from kombu.transport import redis as kombu_redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ponder.settings.config import DEFAULT_QUEUE
from ponder_workers.health import SOCKET_SECONDS, refusal_of

_EVENTS_SECONDS = 0.25
_MOST_EVENTS = 500


class _DeafConsumer(RedisBackend.ResultConsumer):  # type: ignore[misc,valid-type]
    """Nobody waits on a result, and subscribing to one leaks a subscription for each chord."""

    def consume_from(self, task_id: str) -> None:
        pass

    def cancel_for(self, task_id: str) -> None:
        pass


class ChordBackend(RedisBackend):
    """Counts the members of chords. Results themselves are in Postgres."""

    ResultConsumer = _DeafConsumer
    connparams: dict[str, Any]

    def __init__(self, *args: Any, **options: Any) -> None:
        """Hang up on a demoted primary, so that the next connection can find the new one."""
        super().__init__(*args, **options)
        demoted = [redis.ReadOnlyError, redis.exceptions.MasterDownError]
        self.connparams.update(retry=Retry(NoBackoff(), 0), retry_on_error=demoted)


class _Channel(kombu_redis.Channel):
    """Kombu acknowledges and restores messages even on a connection that it has given up.

    That raises an error which ends the worker. Upkeep makes up for what is skipped here.
    """

    def basic_ack(self, delivery_tag: str, multiple: bool = False) -> None:
        if self._connected:
            super().basic_ack(delivery_tag, multiple)

    def close(self) -> None:
        self.do_restore = self._connected
        super().close()

    @property
    def _connected(self) -> bool:
        return bool(self.connection and self.connection.client)


class RedisTransport(kombu_redis.Transport):
    """Takes a Redis that refuses commands for one that is away. Kombu would end the worker."""

    Channel = _Channel
    connection_errors = (*kombu_redis.Transport.connection_errors, redis.ResponseError)

    def establish_connection(self) -> Any:
        """Celery pauses between attempts only if it is the connecting that fails."""
        connection: Any = super().establish_connection()
        if refusal := refusal_of(connection.channels[-1].client):
            self.close_connection(connection)
            raise redis.ConnectionError(refusal)
        return connection


class ReportingRequest(Request):
    """Celery sends no event for an ignored task, so Flower would show it as started for ever."""

    def on_failure(self, exc_info: Any, *args: Any, **options: Any) -> None:
        super().on_failure(exc_info, *args, **options)
        if issubclass(exc_info.type, Ignore):
            self.send_event("task-ignored")


class ReportingPool(TaskPool):
    """Celery sends no event for a task that was waiting for a thread as the pool stopped."""

    def on_apply(self, *args: Any, **options: Any) -> Any:
        request = state.requests.get(options["correlation_id"])

        def report(task: Future[Any]) -> None:
            if request and task.cancelled():
                request.send_event("task-ignored")

        result = super().on_apply(*args, **options)
        result.f.add_done_callback(report)
        return result


class BatchedEvents(bootsteps.StartStopStep):
    """Sends tasks' events a few times a second. Celery would make a round trip for nearly each."""

    requires = ("celery.worker.consumer.events:Events",)
    _timer: Any = None

    def start(self, consumer: Any) -> None:
        events = consumer.event_dispatcher
        events.on_send_buffered, events.buffer_limit = None, _MOST_EVENTS
        self._timer = consumer.timer.call_repeatedly(_EVENTS_SECONDS, events.flush)

    def stop(self, consumer: Any) -> None:
        if self._timer:
            self._timer.cancel()
        if events := consumer.event_dispatcher:
            events.on_send_buffered = consumer.on_send_event_buffered
            consumer.on_send_event_buffered()


def create_app(redis_url: str) -> Celery:
    app = Celery("ponder", set_as_current=False)
    app.steps["consumer"].add(BatchedEvents)
    parts = urlsplit(redis_url)
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parts.query:
        redis_url += f"{'&' if parts.query else '?'}ssl_cert_reqs=required"
    app.conf.update(
        broker_url=redis_url,
        broker_transport=f"{__name__}:{RedisTransport.__name__}",
        result_backend=f"{__name__}:{ChordBackend.__name__}+{redis_url}",
        task_default_queue=DEFAULT_QUEUE,
        task_annotations={"*": {"Request": f"{__name__}:{ReportingRequest.__name__}"}},
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
        # A chord that a fault broke never fires, and its count must not stay for ever.
        result_expires=3600,
        # A failed publish is upkeep's to repeat, so it must not hold a thread for long.
        task_publish_retry_policy={"max_retries": 1},
        result_backend_transport_options={"retry_policy": {"max_retries": 1}},
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        # Without time-outs, a half-open connection hangs a worker for minutes.
        broker_transport_options={
            # Upkeep resends a dead worker's messages long before Kombu's copies would return.
            "ack_emulation": False,
            "socket_timeout": SOCKET_SECONDS,
            "socket_connect_timeout": SOCKET_SECONDS,
            "socket_keepalive": True,
            "health_check_interval": SOCKET_SECONDS,
            "max_retries": 1,
            "interval_start": 0,
        },
        redis_socket_timeout=SOCKET_SECONDS,
        redis_socket_connect_timeout=SOCKET_SECONDS,
        redis_socket_keepalive=True,
        redis_backend_health_check_interval=SOCKET_SECONDS,
    )
    return app
