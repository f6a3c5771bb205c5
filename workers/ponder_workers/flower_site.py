"""Flower on a thread of the calling process: read-only, and behind a password."""

import hmac
import logging
import socket
from base64 import b64encode
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any

from celery import Celery
from flower.app import Flower
from flower.options import options
from flower.urls import settings
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop, PeriodicCallback
from tornado.web import RequestHandler

from ponder.concurrency import BackgroundLoop
from ponder_workers.app import create_app
from ponder_workers.flower_feed import DiscreetInspector, Feed

USER = "ponder"
TIDY_SECONDS = 5.0


class _Refusal(RequestHandler):
    def initialize(self, status: int) -> None:
        self.set_status(status)
        if status == 401:
            self.set_header("WWW-Authenticate", 'Basic realm="Flower"')

    def check_xsrf_cookie(self) -> None:
        pass

    def prepare(self) -> None:
        self.finish()


class _Site(Flower):  # type: ignore[misc]
    def __init__(self, app: Celery, password: str) -> None:
        credentials = f"{USER}:{password}"
        self._authorization = b"Basic " + b64encode(credentials.encode())
        # Parts of Flower read these from the global, whatever its constructor is given.
        options.basic_auth = [credentials]
        options.read_only = True  # A task revoked here would only be sent again by upkeep.
        options.tasks_columns = "name,args,state,exception,received,runtime,worker,uuid"
        options.purge_offline_workers = 3600  # Each start of a worker has a new name.
        options.task_runtime_metric_buckets = [0.1, 0.5, 2.0, 5.0, 15.0, 60.0, 180.0, 900.0]
        loop = IOLoop.current()
        feed = Feed(app, loop, max_tasks_in_memory=options.max_tasks)
        super().__init__(options=options, capp=app, events=feed, io_loop=loop, **settings)
        self.inspector = DiscreetInspector(loop, app, timeout=1)

    def find_handler(self, request: HTTPServerRequest, **more: Any) -> Any:
        """Flower checks the password route by route, and leaves `/metrics` out."""
        given = request.headers.get("Authorization", "").encode()
        if request.path != "/healthcheck" and not hmac.compare_digest(given, self._authorization):
            return self.get_handler_delegate(request, _Refusal, {"status": 401})
        if request.path.startswith("/api/task/result/"):  # Results are in Postgres.
            return self.get_handler_delegate(request, _Refusal, {"status": 404})
        return super().find_handler(request, **more)

    def tidy(self) -> None:
        self.events.mark_lost_tasks()
        # Flower asks only at its start which queues the workers serve.
        if any(worker.hostname not in self.workers for worker in self.events.state.alive_workers()):
            self.update_workers()


@contextmanager
def serving_flower(redis_url: str, listening: socket.socket, password: str) -> Iterator[None]:
    """Serve on a socket that is already bound, until the block ends."""
    for chatty in ("tornado.access", "flower.inspector"):
        logging.getLogger(chatty).setLevel(logging.ERROR)

    async def start() -> Callable[[], Coroutine[Any, Any, None]]:
        site = _Site(app, password)
        server, tidying = HTTPServer(site), PeriodicCallback(site.tidy, TIDY_SECONDS * 1000)
        listening.setblocking(False)
        server.add_socket(listening)
        site.events.start()
        tidying.start()

        async def stop() -> None:
            tidying.stop()
            server.stop()
            await server.close_all_connections()
            site.events.stop()

        return stop

    with _watching_app(redis_url) as app, closing(BackgroundLoop("flower")) as loop:
        stop = loop.submit(start()).result()
        try:
            yield
        finally:
            loop.submit(stop()).result()


def _watching_app(redis_url: str) -> Celery:
    """Flower counts queues with a client of its own, which knows only Celery's usual settings."""
    app = create_app(redis_url)
    app.conf.broker_transport = None
    with app.connection_for_read() as connection:
        app.conf.broker_use_ssl = connection.ssl
    return app
