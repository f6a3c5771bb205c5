"""Finds the images and PDFs that a table's rows name."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ponder.errors import PonderError
from ponder_service.bulk.files import columns
from ponder_service.bulk.files.rows import NamedFile, Row, Table
from ponder_service.bulk.files.source import fault, quoted

FLAG = "--attach-column"

_LIKELY = ("attachment", "attachments", "image", "images", "pdf")


def with_files(table: Table, column: str | None) -> Table:
    """Read the files of each row, by paths that start from the table's own folder."""
    if column is None:
        likely = [name for name in table.unused_columns if columns.fold(name) in _LIKELY]
        said = f"reaches no job. If it names files to send, give it as {FLAG}."
        return replace(
            table, notes=[*table.notes, *(f"The column {quoted(n)} {said}" for n in likely)]
        )
    if not any(columns.fold(name) == columns.fold(column) for name in table.columns):
        raise PonderError("invalid_file", f"{table.path}: {columns.missing(table.columns, column)}")
    return replace(
        table, rows=[replace(row, files=_files(table, row, column)) for row in table.rows]
    )


def _files(table: Table, row: Row, column: str) -> list[NamedFile]:
    files = []
    for name in _names(row.value(column), table.path.parent):
        try:
            with (path := _path(name, table.path.parent)).open("rb") as file:
                files.append(NamedFile(path, hashlib.file_digest(file, "sha256").hexdigest()))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise fault(
                table.path, row.line, f"Cannot read {quoted(name, 200)}: {cause}."
            ) from None
    return files


def _names(cell: Any, folder: Path) -> list[str]:
    """A cell has a list, or paths between semicolons or on lines of their own."""
    if isinstance(cell, str) and not os.path.isfile(_path(cell, folder)):  # noqa: PTH113 - never raises
        cell = re.split(r"[;\n]", cell)
    given = cell if isinstance(cell, list) else [cell]
    return [str(name) for name in given if name is not None and str(name).strip()]


def _path(name: str, folder: Path) -> Path:
    """Windows writes a path with backslashes, and copies it in quotes."""
    return folder / os.path.expanduser(name.strip().strip('"').replace("\\", "/"))  # noqa: PTH111
