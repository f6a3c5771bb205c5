"""Commands on tools, and on the jobs that wait on one."""

from typing import Annotated

from typer import Exit, Option

from ponder_service.cli.app import JobId, Json, app

Which = Annotated[
    str | None, Option("--wait", metavar="ID", help="Which wait, if the job has several.")
]
By = Annotated[str | None, Option(metavar="NAME", help="Who decided, for the record.")]


@app.command()
def tools(json: Json = False) -> None:
    """List the tools that a job may name."""
    from ponder_service.cli import deciding

    deciding.list_tools(as_json=json)


@app.command()
def approve(
    id: JobId,
    wait: Which = None,
    arguments: Annotated[
        str | None, Option(metavar="JSON", help="Run the tool with these instead.")
    ] = None,
    by: By = None,
    json: Json = False,
) -> None:
    """Let a tool that needs approval run, and follow the job."""
    from ponder_service.cli import deciding

    edited = None if arguments is None else deciding.from_json(arguments, "--arguments")
    fields = {"decision": "approve", "arguments": edited, "by": by}
    raise Exit(deciding.approve(id, wait, fields, as_json=json))


@app.command()
def reject(
    id: JobId,
    reason: Annotated[str | None, Option(help="The model sees this.")] = None,
    wait: Which = None,
    by: By = None,
    json: Json = False,
) -> None:
    """Refuse a tool that needs approval, and follow the job."""
    from ponder_service.cli import deciding

    fields = {"decision": "reject", "reason": reason, "by": by}
    raise Exit(deciding.approve(id, wait, fields, as_json=json))


@app.command("tool-result")
def tool_result(
    id: JobId,
    value: Annotated[str | None, Option(metavar="JSON", help="It succeeded, with this.")] = None,
    error: Annotated[str | None, Option(help="It failed, for this reason.")] = None,
    retry: Annotated[bool, Option("--retry", help="It did not run: run it now.")] = False,
    wait: Which = None,
    by: By = None,
    json: Json = False,
) -> None:
    """Say how a tool went, and follow the job."""
    from ponder_service.cli import deciding

    fields = {"error": error, "retry": retry, "by": by}
    given = {} if value is None else {"value": deciding.from_json(value, "--value")}
    raise Exit(deciding.supply(id, wait, fields | given, as_json=json))
