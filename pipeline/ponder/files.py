"""Reads the text files that people hand to Ponder, however their editor saved them."""

import json
import os
from pathlib import Path
from typing import BinaryIO

from ponder.errors import PonderError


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
    """The text of UTF-8, UTF-16 or UTF-32."""
    data = stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise PonderError("unreadable_file", f"{name} is over the limit of {max_bytes:,} bytes.")
    return decoded(data, json.detect_encoding(data), name=name)


def decoded(data: bytes, encoding: str, *, name: str, remedy: str = "Save it as UTF-8.") -> str:
    """Lines come back ending in LF."""
    try:
        return data.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PonderError(
            "unreadable_file",
            f"{name}, line {line}, is not {encoding.upper()} text. {remedy}",
        ) from error
