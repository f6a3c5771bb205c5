"""Breaks a connection that has hung. Behind a proxy, TCP's own time-outs never fire."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psycopg

_LOCK = threading.Lock()
_DEADLINES: dict[psycopg.Connection[Any], float] = {}


@contextmanager
def limited(connection: psycopg.Connection[Any], seconds: float) -> Iterator[None]:
    """Past `seconds`, whatever the connection waits for fails as if the server had gone."""
    with _LOCK:
        _start(os.getpid())
        _DEADLINES[connection] = time.monotonic() + seconds
    try:
        yield
    finally:
        with _LOCK:
            del _DEADLINES[connection]


@cache
def _start(_process: int) -> None:
    threading.Thread(target=_watch, name="watchdog", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(0.5)
        with _LOCK:
            now = time.monotonic()
            for connection in (each for each, deadline in _DEADLINES.items() if deadline < now):
                with (
                    suppress(OSError, psycopg.Error),
                    socket.socket(fileno=os.dup(connection.fileno())) as same,
                ):
                    same.shutdown(socket.SHUT_RDWR)
