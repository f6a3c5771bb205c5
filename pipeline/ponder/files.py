"""Reads the text files that people hand to Ponder, however their editor saved them."""

import codecs
import os
from pathlib import Path
from typing import BinaryIO

from ponder.errors import PonderError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def absolute(name: str) -> Path:
    """With `~` expanded. Unlike pathlib's, this leaves an unknown `~user` as it is."""
    return Path(os.path.expanduser(name)).absolute()  # noqa: PTH111


def read_file(path: Path, *, max_bytes: int) -> str:
    try:
        with path.open("rb") as stream:
            return read_stream(stream, name=str(path), max_bytes=max_bytes)
    except OSError as error:
        raise PonderError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from error


def read_stream(stream: BinaryIO, *, name: str, max_bytes: int) -> str:
    """Decode UTF-8, or UTF-16 or UTF-32 with a byte order mark. Lines come back ending in LF."""
    data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise PonderError("unreadable_file", f"{name} is over the limit of {max_bytes:,} bytes.")
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PonderError(
            "unreadable_file", f"{name}, line {line}, is not UTF-8 text. Save it as UTF-8."
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")
