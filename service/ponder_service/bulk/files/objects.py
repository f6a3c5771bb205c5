"""Makes rows of the values in a JSON or YAML file."""

from collections.abc import Iterable, Iterator
from typing import Any

from ponder_service.bulk.files import columns, openai_batch, promptfoo
from ponder_service.bulk.files.rows import Row, is_blank, make_row
from ponder_service.bulk.files.source import Source, invalid, quoted


def read_rows(
    source: Source, values: Iterable[tuple[int, Any]], column: str | None
) -> Iterator[Row]:
    """Each value comes with its line, and a promptfoo config comes before its tests."""
    suite = promptfoo.PromptfooSuite(source.notes, column)
    custom_ids: dict[str, int] = {}
    for line, value in values:
        with source.at(line):
            if promptfoo.is_config(value, column):
                suite.configure(value)
                continue
            if isinstance(value, str):
                if suite.is_configured:
                    raise promptfoo.reference(f"The test {quoted(value)}")
                promptfoo.refuse_reference("This row", value)
                value = {columns.query_names(column)[0]: value}
            if not isinstance(value, dict):
                raise invalid('A row must be an object, such as {"query": "…"}, or a string.')
            if all(map(is_blank, value.values())):
                continue
            # An object with a query of its own is a plain row, whatever else it has.
            query = None if suite.is_configured else _filled_query(value, column)
            if query is None and column is None and openai_batch.is_request(value):
                row = openai_batch.read_row(source, line, value, custom_ids)
            elif query is None and (suite.is_configured or promptfoo.is_test(value)):
                cells, query, used = suite.read(value)
                row = make_row(source, line, cells, query or _query(cells, column), used)
            else:
                row = make_row(source, line, value, query or _query(value, column))
        yield row


def _query(cells: dict[str, Any], column: str | None) -> str:
    if found := _filled_query(cells, column) or columns.find(cells, columns.query_names(column)):
        return found
    raise invalid(columns.no_query(list(cells), column))


def _filled_query(cells: dict[str, Any], column: str | None) -> str | None:
    # Exports of a table give every row every key, with null where it has no value.
    filled = [name for name, value in cells.items() if not is_blank(value)]
    query = columns.find(filled, columns.query_names(column))
    messages = columns.find(filled, ["messages"]) if column is None else None
    if query and messages:
        raise invalid(
            f"There are both {quoted(query)} and {quoted(messages)}. Choose one with --column."
        )
    return query or messages
