"""A tool that puts one read-only query to Postgres or SQLite."""

from typing import Any

from ponder.settings.tools import SqlConfig
from ponder.tools.sql.postgres import PostgresReader
from ponder.tools.sql.sqlite import SqliteReader
from ponder.tools.tool import Tool, ToolContext, ToolFailed

MAX_QUERY_CHARACTERS = 100_000


def sql_tool(name: str, config: SqlConfig) -> Tool:
    database = SqliteReader(config) if config.sqlite_file else PostgresReader(config)

    async def run(arguments: dict[str, Any], _: ToolContext) -> dict[str, Any]:
        query = arguments["query"]
        # A driver would take a NUL for the end of the query, and run what comes before it.
        if "\0" in query or query.encode(errors="replace").decode() != query:
            raise ToolFailed("tool_failed", "The query has a character that SQL lacks.", ran="no")
        return await database.read(query)

    purpose = config.description or "Query a database."
    rules = (
        f"Takes one read-only {database.dialect} SELECT, and gives up to {config.max_rows} rows."
    )
    return Tool(
        name=name,
        kind="sql",
        description=f"{purpose} {rules} The tables are listed in {database.catalog}.",
        parameters={
            "type": "object",
            "properties": {"query": {"type": "string", "maxLength": MAX_QUERY_CHARACTERS}},
            "required": ["query"],
            "additionalProperties": False,
        },
        config=config,
        run=run,
    )
