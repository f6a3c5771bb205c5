"""The text of a file of queries, in whatever encoding it was saved."""

import codecs
import re
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from ponder.errors import PonderError
from ponder.files import read_stream

MAX_BYTES = 50_000_000
MAX_LINES = 2_000_000
"""Room for all of a worksheet's empty rows, which an export may include."""

_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "compressed",
    b"%PDF-": "a PDF",
    b"PAR1\x15": "a Parquet file",
    b"{\\rtf": "rich text",
}
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_FENCED = re.compile(r"(\s*+)```\w*(\n(?:(?!```).*+\n)*+)```")
"""A whole file in one Markdown code block, as it is copied from a chat."""
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_VALID_UTF8 = re.compile("[^\x00-\x7f\udc80-\udcff]")
_INVALID_UTF8 = re.compile("[\udc80-\udcff]")
# What other code pages look like when read as Windows-1252: unassigned bytes, whole words of
# accents (Cyrillic, Greek, Chinese), or a capital or sign inside a word (Mac Roman, Polish).
_NOT_WESTERN = re.compile("\ufffd|[^\x00-\x7f\xa0…–—‘’“”«»]{4}|[a-z][ŽŠŸˆ‡ƒ]|[a-z][³¹¿][a-z]")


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


def fault(path: Path, line: int, cause: str) -> PonderError:
    return PonderError("invalid_file", f"{path}, line {line}: {cause}")


def quoted(text: str, most: int = 40) -> str:
    """A piece of the file that is short enough, and safe, for a one-line message."""
    return repr(text if len(text) <= most else f"{text[: most - 1]}…")


def read_source(path: Path, encoding: str | None = None) -> Source:
    data = _read_bytes(path)
    marked = data.startswith(_MARKS)
    notes = []
    if not marked and (encoding := encoding or _unmarked_utf16(data)):
        data = _recode(path, data, encoding)
    elif not marked and not _is_utf8(data):
        western, note = _as_windows_1252(path, data)
        data, encoding = western.encode(), "cp1252"
        notes.append(note)
    text = read_stream(BytesIO(data), name=str(path), max_bytes=len(data))
    if text.count("\n") > MAX_LINES:
        raise PonderError("unreadable_file", f"{path} has over {MAX_LINES:,} lines. Split it.")
    # Joining files leaves marks at the starts of lines, and DOS ends a file with Ctrl-Z.
    text = text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a\x00")
    if fenced := _FENCED.fullmatch(text.rstrip()):
        text = fenced[1] + fenced[2]
    return Source(path, text, not (marked or encoding), notes)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise PonderError("unreadable_file", f"Cannot read {path}: {error.strerror}.") from error
    for start, kind in _NOT_TEXT.items():
        if data.startswith(start):
            raise PonderError(
                "unreadable_file", f"{path} is {kind}. Save it as CSV, JSON Lines or plain text."
            )
    if len(data) > MAX_BYTES:
        raise PonderError(
            "unreadable_file", f"{path} is over the limit of {MAX_BYTES:,} bytes. Split it."
        )
    return data


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _unmarked_utf16(data: bytes) -> str | None:
    """In UTF-16, one byte of each ASCII character is zero, and always on the same side."""
    sample = data[:4000]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if abs(even - odd) * 10 <= len(sample):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _recode(path: Path, data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode(errors="replace")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise fault(path, line, f"This is not {encoding} text. Save it as UTF-8.") from None
    except (LookupError, ValueError):
        raise PonderError(
            "unreadable_file", f"There is no encoding {quoted(encoding)}. One example is cp1251."
        ) from None


def _as_windows_1252(path: Path, data: bytes) -> tuple[str, str]:
    """The text and a note that says so. Nearly any bytes decode, so it must also look right."""
    if b"\x00" in data:
        raise PonderError("unreadable_file", f"{path} is not a text file.")
    escaped = data.decode(errors="surrogateescape")
    valid, invalid = _VALID_UTF8.search(escaped), _INVALID_UTF8.search(escaped)
    text = data.decode("cp1252", "replace")
    if odd := _NOT_WESTERN.search(text):
        raise fault(
            path,
            _line_of(odd),
            "This is neither UTF-8 nor Windows-1252. Save it as UTF-8, or give its --encoding.",
        )
    if valid and invalid:
        raise fault(
            path,
            _line_of(invalid),
            f"This is not UTF-8, though line {_line_of(valid)} has UTF-8 text. "
            "Save the whole file as UTF-8, or give its --encoding.",
        )
    first = _NOT_ASCII.search(text)
    assert first
    around = quoted(text[max(first.start() - 12, 0) : first.end() + 12].strip())
    return text, (
        f"Read as Windows-1252: line {_line_of(first)} has {around}. "
        "If that is wrong, give the file's --encoding."
    )


def _line_of(found: re.Match[str]) -> int:
    return len(re.findall(r"\r\n?|\n", found.string[: found.start()])) + 1
