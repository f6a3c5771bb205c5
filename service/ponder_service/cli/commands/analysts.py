"""Commands for those who read the record in SQL."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ponder_service.cli.app import Json, app

analyst = Typer(
    help="Manage read-only Postgres logins for the analytics views.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
app.add_typer(analyst, name="analyst")

Login = Annotated[str, Argument(metavar="LOGIN", help="The Postgres user name.")]


class AnalystRole(StrEnum):
    admin = "admin"
    submitter = "submitter"
    viewer = "viewer"


@app.command()
def sql(
    query: Annotated[str | None, Argument(help="One statement, or - for standard input.")] = None,
    file: Annotated[
        Path | None, Option("--file", "-f", metavar="FILE", help="Read the statement from a file.")
    ] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV, with a header.")] = False,
    json: Json = False,
) -> None:
    """Run a read-only query on the analytics views."""
    from ponder_service.cli import querying

    querying.run(query, file, as_csv=csv, as_json=json)


@analyst.command()
def add(
    login: Login,
    tenant: Annotated[
        str | None, Option(metavar="NAME", help="The one tenant that it sees. By default, all.")
    ] = None,
    role: Annotated[
        AnalystRole, Option(help="Only an admin reads summary and hidden steps in full.")
    ] = AnalystRole.viewer,
    replace: Annotated[
        bool, Option("--replace", help="If it exists, set its password, tenant and role anew.")
    ] = False,
    json: Json = False,
) -> None:
    """Make a login, and print its URL once."""
    from ponder_service.cli import logins

    logins.add(login, tenant, role.value, replace=replace, as_json=json)


@analyst.command("list")
def list_(json: Json = False) -> None:
    """List the logins, each with its tenant and role."""
    from ponder_service.cli import logins

    logins.list_all(as_json=json)


@analyst.command()
def remove(login: Login, json: Json = False) -> None:
    """Remove a login, and end its connections."""
    from ponder_service.cli import logins

    logins.remove(login, as_json=json)
