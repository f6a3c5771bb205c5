"""Run a job for each row of a file.

Run it again to carry on, paying for nothing twice.
"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder_service.bulk.batch import interrupts, progress, results
from ponder_service.bulk.batch.items import make_items, unapplied_settings
from ponder_service.bulk.batch.runner import BatchRunner
from ponder_service.bulk.batch.tally import BatchTally
from ponder_service.bulk.files.attachments import with_files
from ponder_service.bulk.files.reader import read_table
from ponder_service.bulk.files.rows import Table
from ponder_service.cli import inputs
from ponder_service.cli.connection import connect
from ponder_service.cli.flags import (
    AttachColumn,
    Column,
    Encoding,
    FileFormat,
    JobsAtOnce,
    Json,
    Mode,
    Model,
    ModeOptions,
    Output,
    Passes,
    Tools,
)
from ponder_service.cli.progress import INTERRUPTED
from ponder_service.terminal import print_json, say


def command(
    file: Annotated[
        Path, Argument(metavar="FILE", help="CSV, TSV, .xlsx, JSON, YAML or plain lines.")
    ],
    output: Output = None,
    concurrency: JobsAtOnce = 8,
    column: Column = None,
    attach_column: AttachColumn = None,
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
    terms = {"mode": mode, "model": model, "budget_usd": budget_usd}
    means = {"options": inputs.mode_options(passes, option), "tools": tools or []}
    table = read_table(file, column=column, format=format, encoding=encoding)
    table = with_files(table, attach_column)
    path = results.choose_path(table, output)
    with connect() as backend:
        items = make_items(table, terms | means, backend.pin)
        runner = BatchRunner(backend, items, concurrency=concurrency)
        for note in table.notes + unapplied_settings(table):
            say(note, "yellow")
        with interrupts.stop_requests() as stop:
            try:
                interrupts.see_through(runner, stop)
            finally:
                # A run that got nowhere has nothing to put in place of earlier results.
                if runner.tally.statuses["not_started"] < len(table.rows):
                    _report(table, runner.tally, path, json)
    raise Exit(0 if runner.tally.all_completed else INTERRUPTED if stop.is_set() else 1)


def _report(table: Table, tally: BatchTally, path: Path, as_json: bool) -> None:
    progress.summarize(table.rows, tally)
    results.write(path, table, tally.outcomes)
    say(f"The results are in {path}.")
    progress.advise(tally)
    if as_json:
        print_json(
            {
                "output": str(path),
                "rows": len(table.rows),
                "statuses": +tally.statuses,
                "cost_usd": None if tally.unpriced else float(tally.cost_usd),
                "earlier_cost_usd": float(tally.earlier_cost_usd),
                "results": list(results.records(table, tally.outcomes)),
            }
        )
