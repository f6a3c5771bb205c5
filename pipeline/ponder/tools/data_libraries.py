"""The tables, rows, arrays and numbers of data and database libraries, as Python's own kinds.

A class is known by its package and its name, so that none of the libraries is imported.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

from ponder.records.tools import MAX_RESULT_CHARACTERS


@dataclass(frozen=True)
class Fields:
    """A row. Unlike in a dict, a name may repeat."""

    pairs: Iterable[tuple[Any, Any]]


def unwrapped(value: Any) -> Any:
    """One level of it, read lazily. A value of no such library is given back."""
    reader = _reader_of(value.__class__)
    return reader(value) if reader else value


@lru_cache(maxsize=1024)
def _reader_of(kind: type) -> Callable[[Any], Any] | None:
    for base in kind.__mro__:
        if reader := _READERS.get(f"{base.__module__.partition('.')[0]}.{base.__name__}"):
            return reader
    if hasattr(kind, "fetchall"):
        return _cursor
    if hasattr(kind, "__mapper__") and not hasattr(kind, "__pydantic_serializer__"):
        return _entity
    return (lambda array: array.tolist()) if hasattr(kind, "tolist") else None


def _row(names: Iterable[Any], values: Iterable[Any]) -> Fields:
    return Fields(zip(names, values, strict=True))


def _rows(names: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Iterator[Fields]:
    names = list(names)
    return (_row(names, row) for row in rows)


def _each(items: Iterable[Any]) -> Iterator[Any]:
    yield from items


def _cursor(cursor: Any) -> Any:
    """A statement that gives no rows tells only how many it changed."""
    if not getattr(cursor, "returns_rows", True) or getattr(cursor, "description", ()) is None:
        return {"rowcount": cursor.rowcount}
    return _each(cursor)


def _entity(entity: Any) -> Fields:
    """The columns of an object of SQLAlchemy's ORM, but for any that are deferred."""
    names = [column.key for column in entity.__mapper__.column_attrs if not column.deferred]
    return _row(names, [getattr(entity, name) for name in names])


def _only_counts(index: Any) -> bool:
    """Whether a pandas index is no more than the positions of its rows."""
    return (
        index.names == [None]
        and index.dtype.kind in "iu"
        and index.is_unique
        and (index.empty or (index.min(), index.max()) == (0, len(index) - 1))
    )


def _frame(frame: Any) -> Iterator[Fields]:
    index = frame.index
    labels = [] if _only_counts(index) else list(enumerate(index.names))
    names = ["index" if name is None else name for _, name in labels]
    # Arrays keep each column's own type, and their items are made only as they are read.
    columns = [column.array for _, column in frame.items()]
    levels = [index.get_level_values(level).array for level, _ in labels]
    # The columns come first, so that they keep a name which the index shares.
    return _rows([*frame.columns, *names], zip(*columns, *levels, strict=True))


def _series(series: Any) -> Any:
    index = series.index
    if index.empty or (_only_counts(index) and index.is_monotonic_increasing):
        return _each(series.array)
    if index.nlevels == 1 and index.is_unique:
        return _row(index, series.array)
    return series.to_frame("value" if series.name is None else series.name)


def _arrow_table(table: Any) -> Iterator[Fields]:
    return _rows(table.column_names, zip(*table.columns, strict=True))


def _duration(span: Any) -> Any:
    return span.astype("timedelta64[us]").item()


_READERS: dict[str, Callable[[Any], Any]] = {
    "builtins.memoryview": bytes,
    "numpy.ndarray": lambda array: _each(array) if array.ndim else array[()],
    "numpy.matrix": lambda matrix: matrix.A,
    "numpy.MaskedConstant": lambda _: None,
    "numpy.mvoid": lambda row: _row(row.dtype.names, row),
    "numpy.void": lambda row: _row(row.dtype.names, row) if row.dtype.names else row.item(),
    "numpy.datetime64": lambda time: None if time.item() is None else str(time),
    "numpy.timedelta64": _duration,
    # By way of text, a float32's 0.1 does not become 0.10000000149011612.
    "numpy.floating": lambda number: float(str(number)),
    "numpy.complexfloating": complex,
    "numpy.generic": lambda scalar: scalar.item(),
    "pandas.DataFrame": _frame,
    "pandas.Series": _series,
    "pandas.Index": _each,
    "pandas.ExtensionArray": _each,
    "pandas.NAType": lambda _: None,
    "pandas.NaTType": lambda _: None,
    "polars.DataFrame": lambda frame: _rows(frame.columns, frame.iter_rows()),
    "polars.LazyFrame": lambda frame: frame.head(MAX_RESULT_CHARACTERS).collect(),
    "polars.Series": _each,
    "pyarrow.Table": _arrow_table,
    "pyarrow.RecordBatch": _arrow_table,
    "pyarrow.RecordBatchReader": lambda batches: chain.from_iterable(map(_arrow_table, batches)),
    "pyarrow.Array": _each,
    "pyarrow.ChunkedArray": _each,
    "pyarrow.Scalar": lambda scalar: scalar.as_py(),
    "sqlite3.Row": lambda row: _row(row.keys(), row),
    "sqlalchemy.Row": lambda row: (
        _row(row._fields, row) if len(row._fields) == len(row) else [*row]
    ),
    "asyncpg.Record": lambda row: Fields(row.items()),
}
