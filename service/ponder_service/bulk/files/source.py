"""The text of a file of queries, in whatever encoding it was saved."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import chardet

from ponder.errors import PonderError
from ponder.files import decoded

MAX_BYTES = 50_000_000
MAX_LINES = 2_000_000
"""Room for all of a worksheet's empty rows, which an export may include."""

ZIP = b"PK\x03\x04"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"
"""How an .xls file starts, and any workbook that is encrypted."""

_SHEET = re.compile(r"(.*?\.xls[xm])#([^/]*)", re.IGNORECASE | re.DOTALL)
_NOT_TEXT = {
    ZIP: "a workbook or a ZIP archive",
    OLD_OFFICE: "an old or encrypted Excel workbook",
    b"\x1f\x8b": "compressed",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
    b"{\\rtf": "rich text",
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
"""These prove a file's encoding, so they overrule `--encoding`."""
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""With more code pages to choose from, chardet misreads short files in Windows-1252."""
_FENCED = re.compile(r"(\s*+)```\w*(\n(?:(?!```).*+\n)*+)```")
"""A whole file in one Markdown code block, as it is copied from a chat."""
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
# What other encodings look like when read as Windows-1252: whole words of accents (Cyrillic,
# Greek, Chinese), a capital or sign inside a word (Mac Roman, Polish), or UTF-8's pairs.
_NOT_WESTERN = re.compile(
    "[^\x00-\x7f\xa0…–—‘’“”«»]{4}|[a-z][ŽŠŸˆ‡ƒ]|[a-z][³¹¿][a-z]|[ÂÃ][\xa0-\xbf]|â€|\x00"
)
_REMEDY = "Save it as UTF-8, or give its --encoding."


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """Lines end in LF."""
    plain_utf8: bool
    """False for a byte order mark or another encoding, which point to a Windows program."""
    notes: list[str] = field(default_factory=list)
    """What was assumed in reading it, for the user to check."""

    def fault(self, line: int, cause: str) -> PonderError:
        return fault(self.path, line, cause)

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        """Blames this line for any error that names no place."""
        try:
            yield
        except _PlacedFault:
            raise
        except PonderError as error:
            raise self.fault(line, error.message) from None
        except RecursionError:
            raise self.fault(line, "This is nested too deeply.") from None


class _PlacedFault(PonderError):
    """Its message says where the fault is."""


def fault(path: Path, line: int, cause: str) -> PonderError:
    file, sheet = file_and_sheet(path)
    place = f"line {line}" if sheet is None else f"sheet {quoted(sheet)}, row {line}"
    return _PlacedFault("invalid_file", f"{file}, {place}: {cause}")


def invalid(cause: str) -> PonderError:
    return PonderError("invalid_file", cause)


def file_and_sheet(path: Path) -> tuple[Path, str | None]:
    """`book.xlsx#Sheet2` names a sheet, unless a file has that very name."""
    named = _SHEET.fullmatch(str(path))
    is_sheet = named and not os.path.exists(path)  # noqa: PTH110 - never raises
    return (Path(named[1]), named[2]) if named and is_sheet else (path, None)


def quoted(text: str, most: int = 40) -> str:
    """A piece of the file that is short enough, and safe, for a one-line message."""
    return repr(text if len(text) <= most else f"{text[: most - 1]}…")


def read_source(path: Path, encoding: str | None = None) -> Source:
    data = read_bytes(path)
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise PonderError(
                "unreadable_file",
                f"{path} is {kind}. Save it as CSV, JSON Lines or plain text, "
                "or as an .xlsx file and give no --format.",
            )
    chosen = None if data.startswith(_MARKS) else encoding
    encoding = chosen or _likeliest_encoding(data)
    try:
        text = (
            decoded(data, encoding, name=str(path), remedy=_REMEDY)
            .encode(errors="replace")
            .decode()
        )
    except (LookupError, ValueError):
        raise PonderError(
            "unreadable_file", f"There is no encoding {quoted(encoding)}. One example is cp1251."
        ) from None
    is_guess = not chosen and encoding == "cp1252" and not data.isascii()
    notes = [_note_on_windows_1252(path, text)] if is_guess else []
    if text.count("\n") > MAX_LINES:
        raise PonderError("unreadable_file", f"{path} has over {MAX_LINES:,} lines. Split it.")
    # Joining files leaves marks at the starts of lines, and DOS ends a file with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a\x00")
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = fenced[1] + fenced[2]
    return Source(path, text, not chosen and encoding in ("ascii", "utf-8"), notes)


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise PonderError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_BYTES:
        raise PonderError(
            "unreadable_file", f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it."
        )
    return data


def _likeliest_encoding(data: bytes) -> str:
    guess = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES, compat_names=False
    )
    return guess["encoding"] or "utf-8"


def _note_on_windows_1252(path: Path, text: str) -> str:
    """Nearly any bytes decode as Windows-1252, so the text must also look right."""
    if odd := _NOT_WESTERN.search(text):
        raise fault(path, _line_of(odd), f"This is neither UTF-8 nor Windows-1252. {_REMEDY}")
    first = _NOT_ASCII.search(text)
    assert first
    around = quoted(text[max(first.start() - 12, 0) : first.end() + 12].strip())
    return (
        f"Read as Windows-1252: line {_line_of(first)} has {around}. "
        "If that is wrong, give the file's --encoding."
    )


def _line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1
