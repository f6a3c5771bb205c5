"""Tells a Redis that answers, but refuses writes, from one that works."""

import redis
from redis import exceptions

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
