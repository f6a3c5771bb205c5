"""Turns the image and file parts that callers and tools give into attachments."""

import hashlib
import json
import re
import subprocess
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

from ponder.errors import PonderError
from ponder.media import gauge
from ponder.records.messages.parts import (
    MAX_ATTACHMENT_BYTES,
    MAX_ATTACHMENTS,
    Attachment,
    Detail,
    FilePart,
    ImagePart,
)

_GAUGE_SECONDS = 60
_LONGEST_URL = 8000
_URL = re.compile(r"\s*(?!data:)[a-z][a-z0-9+.-]{0,30}:", re.IGNORECASE)


@dataclass(frozen=True)
class Upload:
    attachment: Attachment
    data: bytes | None
    """None if there is nothing to store: it is a link, or it is stored already."""


def take_in(parts: Sequence[ImagePart | FilePart], *, first: int = 1) -> list[Upload]:
    """One for each part. A part with no name is called by its place, which counts from `first`."""
    sources = [_Source.of(part, place) for place, part in enumerate(parts, first)]
    files = {source: source.decoded() for source in sources if not source.is_link}
    require_room(len(sources), sum(map(len, set(files.values()))))
    measures = dict(zip(files, _gauged(files), strict=True))
    return [
        source.upload(files[source], measures[source])
        if source in files
        else Upload(link(source.text, source.name, source.detail), None)
        for source in sources
    ]


def require_room(count: int, size: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise _refusal(f"There are {count:,} attachments, and the limit is {MAX_ATTACHMENTS}")
    if size > MAX_ATTACHMENT_BYTES:
        limit = f"the limit for a job is {MAX_ATTACHMENT_BYTES:,}"
        raise _refusal(f"The attachments have {size:,} bytes, and {limit}")


def link(url: str, name: str, detail: Detail | None) -> Attachment:
    if not url.startswith("https://") or len(url) > _LONGEST_URL:
        allowed = f"an https: URL of up to {_LONGEST_URL:,} characters"
        raise _refusal(f"{name} must be a data: URL, or {allowed}. Ponder fetches nothing")
    digest = hashlib.sha256(url.encode()).hexdigest()
    return Attachment(type="attachment", digest=digest, name=name, detail=detail, url=url)


@dataclass(frozen=True)
class _Source:
    name: str
    text: str
    detail: Detail | None = None

    @staticmethod
    def of(part: ImagePart | FilePart, place: int) -> "_Source":
        if isinstance(part, ImagePart):
            return _Source(f"image {place}", part.image_url.url, part.image_url.detail)
        given = PureWindowsPath(part.file.filename or "").name  # It splits at either slash.
        name = "".join(filter(str.isprintable, given))[-200:] or f"file {place}"
        if (source := _Source(name, part.file.file_data)).is_link:
            raise _refusal(f"{name} needs its bytes in file_data. Ponder fetches nothing")
        return source

    @property
    def is_link(self) -> bool:
        return bool(_URL.match(self.text))

    def decoded(self) -> bytes:
        """The type that a `data:` URL declares is ignored, because the bytes tell the true one."""
        digits = "".join(unquote(self.text.rpartition(",")[2]).split())
        try:
            data = b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)
        except ValueError:
            raise _refusal(f"{self.name} is not valid base64") from None
        if not data:
            raise _refusal(f"{self.name} is empty")
        return data

    def upload(self, data: bytes, measures: dict[str, Any]) -> Upload:
        attachment = Attachment(
            type="attachment",
            digest=hashlib.sha256(data).hexdigest(),
            name=self.name,
            size_bytes=len(data),
            detail=self.detail,
            **measures,
        )
        return Upload(attachment, data)


def _gauged(files: dict[_Source, bytes]) -> Iterator[dict[str, Any]]:
    if not files:
        return
    command = [sys.executable, "-P", gauge.__file__]
    given = b"\n".join(map(b64encode, files.values()))
    try:
        said = subprocess.run(command, input=given, capture_output=True, timeout=_GAUGE_SECONDS)
        lines, otherwise = said.stdout.splitlines(), "is damaged: its decoder crashed"
    except subprocess.TimeoutExpired as late:
        lines, otherwise = (late.stdout or b"").splitlines(), f"took over {late.timeout} s to read"
    for place, source in enumerate(files):
        measures = json.loads(lines[place]) if place < len(lines) else {"fault": otherwise}
        if fault := measures.get("fault"):
            raise _refusal(f"{source.name} {fault}")
        yield measures


def _refusal(message: str) -> PonderError:
    return PonderError("invalid_attachment", f"{message}.")
