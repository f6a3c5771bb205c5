"""Random IDs for what a worker makes at every call."""

import os
from functools import cache
from hashlib import blake2b
from itertools import count
from uuid import UUID

_numbers = count()


def quick_uuid() -> UUID:
    """As good as `uuid4`, which gives up the interpreter lock and so makes busy threads switch."""
    digest = blake2b(b"%d" % next(_numbers), key=_secret(os.getpid()), digest_size=16).digest()
    return UUID(bytes=digest, version=4)


@cache
def _secret(_process: int) -> bytes:
    """Kept by process, so that a forked child does not repeat its parent's IDs."""
    return os.urandom(32)
