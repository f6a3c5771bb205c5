"""Tells a Redis that is away, or that refuses writes, from one that works."""

from urllib.parse import urlsplit

import redis
from redis import exceptions

from ponder.errors import Unavailable

SOCKET_SECONDS = 5

_REPLICA = "it is a replica, and Ponder needs the primary"
_BY_CLASS: dict[type[BaseException], str] = {
    exceptions.ReadOnlyError: _REPLICA,
    exceptions.MasterDownError: _REPLICA,
    exceptions.OutOfMemoryError: "it has reached its maxmemory",
}
_BY_FIRST_WORD = {
    "MISCONF": "it cannot save to its disk",
    "NOREPLICAS": "it has fewer replicas than min-replicas-to-write",
    "BUSY": "it is busy with a script",
}


def refusal_in(error: BaseException) -> str | None:
    """The sentence that says why Redis refuses writes, if that is the error. It has no address."""
    why = _BY_CLASS.get(type(error)) or _BY_FIRST_WORD.get(str(error).partition(" ")[0])
    return why and f"Redis refuses writes: {why}."


def refusal_of(client: redis.Redis) -> str | None:
    """Try a write that changes nothing, because its key must exist and does not."""
    try:
        client.set("ponder.probe", "", xx=True)
    except redis.ResponseError as error:
        return refusal_in(error)
    return None


def check_broker(redis_url: str, *, seconds: float = SOCKET_SECONDS) -> str:
    """The server's address without its password, or `Unavailable` if it does not answer."""
    parts = urlsplit(redis_url)
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    try:
        with _client(redis_url, seconds) as client:
            client.ping()
    except (redis.RedisError, TypeError, ValueError) as error:
        if refusal := refusal_in(error):
            raise Unavailable("redis_refuses_writes", refusal) from error
        raise Unavailable(
            "redis_unreachable",
            f"Cannot reach Redis at {address}: {str(error).rstrip('.')}. "
            "Check that it is running, and check PONDER_REDIS_URL.",
        ) from error
    return address


def broker_refusal(redis_url: str, *, seconds: float = SOCKET_SECONDS) -> str | None:
    """Why Redis refuses writes, if it answers and does."""
    try:
        with _client(redis_url, seconds) as client:
            return refusal_of(client)
    except (redis.RedisError, TypeError, ValueError):
        return None


def _client(redis_url: str, seconds: float) -> redis.Redis:
    return redis.Redis.from_url(redis_url, socket_timeout=seconds, socket_connect_timeout=seconds)
