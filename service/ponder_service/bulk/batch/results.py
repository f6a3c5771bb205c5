"""Writes the results: each row's own columns, then its outcome."""

import csv
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO
from uuid import uuid4

from ponder.errors import PonderError
from ponder_service.bulk.batch.outcome import RowOutcome
from ponder_service.bulk.files.rows import Table
from ponder_service.terminal import spreadsheet_cell

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".jsonl", ".json")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


def choose_path(table: Table, output: Path | None, kind: str = "results") -> Path:
    """Where the results will go. A place that will not do is refused before anything is spent."""
    suffix = "csv" if table.format == "lines" else table.format
    if output is None and not table.file.is_file():
        raise PonderError("invalid_output", f"{table.path} is not a file, so give an --output.")
    path = output or table.file.with_name(f"{table.stem}.{kind}.{suffix}")
    return writable(path, table, "--output", _SUFFIXES)


def writable(path: Path, table: Table | None, flag: str, suffixes: Sequence[str]) -> Path:
    with _explained(path, flag):
        if table and path.exists() and path.samefile(table.file):
            raise PonderError("invalid_output", f"{path} is the input. Choose another {flag}.")
        if path.suffix.lower() not in suffixes:
            raise PonderError(
                "invalid_output", f"The name of the {flag} must end in {', '.join(suffixes)}."
            )
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise PonderError("invalid_output", f"{path} is not a file that can be written.")
        probe = _beside(path.resolve())
        probe.touch()
        probe.unlink()
    return path


def records(table: Table, outcomes: Sequence[RowOutcome]) -> Iterator[dict[str, Any]]:
    """The results as JSON values, in the order of the rows."""
    names = _carried_names(table, _added_names(outcomes))
    for row, outcome in zip(table.rows, outcomes, strict=True):
        carried = {names[name]: value for name, value in row.cells.items()}
        yield carried | outcome.model_dump(mode="json")


def write(path: Path, table: Table, outcomes: Sequence[RowOutcome]) -> None:
    suffix = path.suffix.lower()
    # Excel takes a file for UTF-8 only if it has a byte order mark, which other programs dislike.
    marked = suffix in _DELIMITERS and not table.plain_utf8
    with _explained(path), _replacing(path.resolve(), "utf-8-sig" if marked else "utf-8") as stream:
        if suffix == ".jsonl":
            stream.writelines(f"{json.dumps(record)}\n" for record in records(table, outcomes))
        elif suffix == ".json":
            stream.write(f"{json.dumps(list(records(table, outcomes)), indent=2)}\n")
        else:
            added = _added_names(outcomes)
            names = [*_carried_names(table, added).values(), *added]
            _write_delimited(stream, _DELIMITERS[suffix], names, records(table, outcomes))


def write_text(path: Path, text: str, flag: str) -> None:
    with _explained(path, flag), _replacing(path.resolve(), "utf-8") as stream:
        stream.write(text)


def _write_delimited(
    stream: TextIO, delimiter: str, names: list[str], records: Iterable[dict[str, Any]]
) -> None:
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows([_cell(record.get(name)) for name in names] for record in records)


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{Decimal(repr(value)):f}"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if _NUMBER.fullmatch(text) else spreadsheet_cell(text)


def _added_names(outcomes: Sequence[RowOutcome]) -> list[str]:
    return list(type(outcomes[0]).model_fields)


def _carried_names(table: Table, added: Sequence[str]) -> dict[str, str]:
    """An outcome's columns keep their names, so the file's own `answer` becomes `input_answer`."""
    names = {}
    for column in table.columns:
        name = column
        while name.lower() in added or (name != column and name in table.columns):
            name = f"input_{name}"
        names[column] = name
    return names


@contextmanager
def _replacing(path: Path, encoding: str) -> Iterator[TextIO]:
    """Whenever the process dies, `path` is whole: either the old file or the new one."""
    draft = _beside(path)
    try:
        with draft.open("x", encoding=encoding, newline="") as stream:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _beside(path: Path) -> Path:
    return path.with_name(f".ponder-{uuid4().hex}.tmp")


@contextmanager
def _explained(path: Path, flag: str = "--output") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PonderError(
            "invalid_output", f"Cannot write {path}: {error.strerror}. Choose another {flag}."
        ) from error
