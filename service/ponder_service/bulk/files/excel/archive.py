"""Opens a workbook, if it is whole and within the limits."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

from openpyxl import Workbook, load_workbook

from ponder.errors import PonderError
from ponder_service.bulk.files.source import OLD_OFFICE, ZIP, read_bytes

MAX_UNPACKED_BYTES = 100_000_000
MAX_ELEMENTS = 5_000_000
"""Of XML, which is what takes time to read. A cell with a value has two or three."""

_ASKS_TO_BE_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_REMEDY = "Delete the sheets, rows and columns that you do not need, or save the sheet as CSV."


def open_workbook(path: Path) -> tuple[Workbook, bool]:
    """With whether it was saved by a program that leaves its formulas for Excel to calculate."""
    data = read_bytes(path)
    if data.startswith(OLD_OFFICE):
        raise _unreadable(
            f"{path} is encrypted, or in the old .xls format. Save it as .xlsx with no password."
        )
    if not data.startswith(ZIP):
        raise _unreadable(f"{path} is not a workbook. If it is text, give its --format.")
    with reading(path), ZipFile(BytesIO(data)) as archive:
        parts, uncalculated = _unpacked(path, archive)
        return load_workbook(parts, read_only=True, data_only=True, keep_links=False), uncalculated


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """openpyxl has no error class of its own for a bad file, and warns of what it cannot save."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PonderError:
        raise
    except Exception as error:
        raise _unreadable(
            f"{path} is damaged, or is not an Excel workbook. Open it and save it again as .xlsx."
        ) from error


def _unpacked(path: Path, archive: ZipFile) -> tuple[BytesIO, bool]:
    """openpyxl gets a copy that is not compressed, so no size that a part states can mislead it."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise _unreadable(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. {_REMEDY}")
    elements, uncalculated = 0, False
    with ZipFile(parts := BytesIO(), "w") as copy:
        for part in archive.infolist():
            with archive.open(part) as stream:
                data = stream.read(part.file_size)
            elements += data.count(b"<") - data.count(b"</")
            if elements > MAX_ELEMENTS:
                raise _unreadable(f"{path} has over {MAX_ELEMENTS:,} XML elements. {_REMEDY}")
            # openpyxl reports this setting as on where a workbook does not have it.
            if part.filename.endswith("workbook.xml"):
                uncalculated = bool(_ASKS_TO_BE_CALCULATED.search(data))
            copy.writestr(part.filename, data)
    return parts, uncalculated


def _unreadable(message: str) -> PonderError:
    return PonderError("unreadable_file", message)
