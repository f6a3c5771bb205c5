"""The command that runs a file of queries."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from ponder_service.cli.app import Json, Mode, Model, ModeOptions, Passes, Tools, app

Output = Annotated[
    Path | None, Option(metavar="FILE", help="A .csv, .tsv, .jsonl or .json file for the results.")
]
Concurrency = Annotated[
    int, Option(min=1, max=1_000, help="The most jobs that are unfinished at once.")
]
Column = Annotated[str | None, Option(help="The column that holds the queries.")]
FileFormat = Annotated[
    Literal["csv", "tsv", "jsonl", "lines"] | None, Option(help="Read FILE as this format.")
]
Encoding = Annotated[str | None, Option(help="For a file that is not Unicode or Windows-1252.")]


@app.command()
def batch(
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV, JSON Lines or plain lines.")],
    output: Output = None,
    concurrency: Concurrency = 8,
    column: Column = None,
    format: FileFormat = None,
    encoding: Encoding = None,
    mode: Mode = "deliberate",
    model: Model = None,
    passes: Passes = None,
    option: ModeOptions = None,
    tools: Tools = None,
    budget_usd: Annotated[
        str | None, Option(metavar="USD", help="The most that each job may cost.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a job for each row of a file.

    Run it again to carry on, paying for nothing twice.
    """
    from ponder_service.bulk.batch import command
    from ponder_service.bulk.files import reader
    from ponder_service.cli import inputs

    options = inputs.mode_options(passes, option)
    flags: dict[str, object] = {
        "mode": mode,
        "model": model,
        "budget_usd": budget_usd,
        "options": options,
    }
    flags["tools"] = tools or []
    table = reader.read_table(file, column=column, format=format, encoding=encoding)
    raise Exit(command.run(table, flags, output=output, concurrency=concurrency, as_json=json))
