"""Bounds what one call reads of its provider's responses.

LiteLLM has no such limit, and takes a caller's own client on only some routes. So the bound is on
the methods by which httpx gives any body. Outside a call they do as they always did. The direct
transport counts for itself.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx
import httpx2

from ponder.models.replies.reader import MAX_REPLY_CHARACTERS

MAX_BODY_BYTES = 8 * MAX_REPLY_CHARACTERS
"""JSON spells most characters in six bytes or fewer. The rest is for what surrounds a reply."""
_PIECE_BYTES = 2048
LONGEST_ERROR = 100_000
"""The rest of an error's body is only left unread, because its status and start give the cause."""


class Overflow(Exception):
    """Stops the reading. LiteLLM may wrap or swallow it, so only `ReadLimit.is_spent` is sure."""


@dataclass
class ReadLimit:
    size: int = MAX_BODY_BYTES
    """The bytes that are left, counted after any decompression."""
    characters: int = MAX_REPLY_CHARACTERS

    @property
    def is_spent(self) -> bool:
        return self.size < 0 or self.characters < 0

    def count_bytes(self, size: int) -> None:
        self.size -= size
        if self.is_spent:
            raise Overflow

    def count_piece(self, characters: int) -> None:
        """A stream wraps each few characters in many bytes, which a piece with any earns back."""
        self.characters -= characters
        if self.is_spent:
            raise Overflow
        if characters:
            self.size = min(self.size + _PIECE_BYTES, MAX_BODY_BYTES)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        _meter_responses()
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[ReadLimit] = ContextVar("limit")


@cache
def _meter_responses() -> None:
    kind: Any
    for kind in (httpx.Response, httpx2.Response):
        kind.iter_bytes = _within_calls(kind.iter_bytes, _metered)
        kind.aiter_bytes = _within_calls(kind.aiter_bytes, _metered_async)


def _within_calls(read: Callable[..., Any], metered: Callable[..., Any]) -> Callable[..., Any]:
    def method(response: httpx.Response, chunk_size: int | None = None) -> Any:
        pieces, limit = read(response, chunk_size), _current.get(None)
        if limit is None or response.is_closed:
            return pieces
        return metered(pieces, _Body(response, limit))

    return method


@dataclass
class _Body:
    response: httpx.Response
    limit: ReadLimit
    size: int = 0

    def check_encoding(self) -> None:
        """A piece is inflated whole, and layers of compression multiply without limit."""
        if len(self.response.headers.get_list("content-encoding", split_commas=True)) > 1:
            raise httpx.DecodingError("its reply was compressed more than once.")

    def taken(self, piece: bytes) -> bytes:
        if self.response.is_error:
            piece = piece[: LONGEST_ERROR - self.size]
        self.size += len(piece)
        self.limit.count_bytes(len(piece))
        return piece

    @property
    def is_enough(self) -> bool:
        return self.response.is_error and self.size == LONGEST_ERROR


def _metered(pieces: Iterator[bytes], body: _Body) -> Iterator[bytes]:
    with closing(body.response):
        body.check_encoding()
        for piece in pieces:
            yield body.taken(piece)
            if body.is_enough:
                return


async def _metered_async(pieces: AsyncIterator[bytes], body: _Body) -> AsyncIterator[bytes]:
    async with aclosing(body.response):
        body.check_encoding()
        async for piece in pieces:
            yield body.taken(piece)
            if body.is_enough:
                return
