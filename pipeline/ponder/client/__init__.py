"""Typed clients for the HTTP API."""

from ponder.client.asynchronous import AsyncClient
from ponder.client.blocking import Client

__all__ = ["AsyncClient", "Client"]
