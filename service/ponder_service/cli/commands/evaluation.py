"""The command that compares modes and models on questions with known answers."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ponder_service.cli.app import Json, Tools, app
from ponder_service.cli.commands.batch import Column, Concurrency, Encoding, FileFormat, Output


@app.command("eval")
def evaluate(
    file: Annotated[Path, Argument(metavar="FILE", help="Questions with their expected answers.")],
    mode: Annotated[
        list[str] | None,
        Option(help="A mode to compare with one plain call: deliberate by default. Repeatable."),
    ] = None,
    model: Annotated[list[str] | None, Option(help="A model to run them on. Repeatable.")] = None,
    option: Annotated[
        list[str] | None, Option(metavar="MODE.NAME=VALUE", help="A mode's option. Repeatable.")
    ] = None,
    tools: Tools = None,
    budget_usd: Annotated[
        str | None, Option(metavar="USD", help="The most that the whole eval may cost, ever.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Run only the first questions.")] = None,
    name: Annotated[
        str | None, Option(help="The eval to start or carry on: the file's name by default.")
    ] = None,
    output: Output = None,
    svg: Annotated[
        Path | None, Option(metavar="FILE", help="Draw accuracy against cost in this file.")
    ] = None,
    concurrency: Concurrency = 8,
    column: Column = None,
    expected_column: Annotated[
        str | None, Option(help="The column that holds the expected answers.")
    ] = None,
    format: FileFormat = None,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Find which modes and models are worth their cost.

    Run it again to carry on, paying for nothing twice.
    """
    from ponder_service.bulk.eval import command, plan, questions, variants
    from ponder_service.bulk.files.reader import read_table

    asked = variants.requested(mode or [], model or [], option or [], tools or [])
    table = read_table(file, column=column, format=format, encoding=encoding)
    exam = questions.read_exam(table, expected_column, limit)
    terms = plan.EvalTerms.checked(file.stem if name is None else name, budget_usd, concurrency)
    raise Exit(command.run(exam, asked, terms, output=output, svg=svg, as_json=json))
