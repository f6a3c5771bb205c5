"""Breaks a connection that has hung. Behind a proxy, TCP's own time-outs never fire."""

import os
import socket
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

import psycopg

from ponder.concurrency import watched


def limited(connection: psycopg.Connection[Any], seconds: float) -> AbstractContextManager[None]:
    """Past `seconds`, whatever the connection waits for fails as if the server had gone."""
    return watched(seconds, partial(_break, connection))


def _break(connection: psycopg.Connection[Any]) -> None:
    with (
        suppress(OSError, psycopg.Error),
        socket.socket(fileno=os.dup(connection.fileno())) as same,
    ):
        same.shutdown(socket.SHUT_RDWR)
