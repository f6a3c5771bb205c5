"""Manage read-only Postgres logins for the analytics views."""

from dataclasses import asdict
from typing import Annotated

from sqlalchemy import make_url
from typer import Argument, Option, Typer

from ponder.records.job import Role
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder_service.cli.flags import Json
from ponder_service.cli.rows import print_table
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, plain, print_json, say

_ADDRESSING = ("host", "hostaddr", "port", "dbname", "sslmode", "sslrootcert", "channel_binding")
"""The URL parameters that an analyst needs too. Any other may hold the operator's credentials."""

Login = Annotated[str, Argument(metavar="LOGIN", help="The Postgres user name.")]

command = Typer(rich_markup_mode=None)


@command.command()
def add(
    login: Login,
    tenant: Annotated[
        str | None, Option(metavar="NAME", help="The one tenant that it sees. By default, all.")
    ] = None,
    role: Annotated[
        Role, Option(help="Only an admin reads summary and hidden steps in full.")
    ] = "viewer",
    replace: Annotated[
        bool, Option("--replace", help="If it exists, set its password, tenant and role anew.")
    ] = False,
    json: Json = False,
) -> None:
    """Make a login, and print its URL once."""
    analyst = Analyst(login, tenant, role)
    with Deployment() as deployment:
        password = analysts.add(deployment.database, analyst, replace=replace)
        url = login_url(deployment.database.url, login, password)
    if json:
        print_json(asdict(analyst) | {"url": url})
    else:
        scope = "every tenant" if tenant is None else f"the tenant {tenant}"
        say(f"{login} reads {scope} as {role}. Keep this URL: its password is not shown again.")
        out.print(plain(url), soft_wrap=True)
    if deployment.embedded:
        say("The embedded Postgres answers only while a command, such as `ponder up`, is running.")


@command.command("list")
def list_all(json: Json = False) -> None:
    """List the logins, each with its tenant and role."""
    with Deployment() as deployment, deployment.database.transaction() as db:
        found = analysts.listed(db)
    if json:
        print_json([asdict(analyst) for analyst in found])
    elif found:
        rows = [(analyst.login, analyst.tenant or "(all)", analyst.role) for analyst in found]
        print_table(["Login", "Tenant", "Role"], rows)
    else:
        out.print("No analysts.")


@command.command()
def remove(login: Login, json: Json = False) -> None:
    """Remove a login, and end its connections."""
    with Deployment() as deployment:
        dropped = analysts.remove(deployment.database, login)
    if json:
        print_json({"login": login, "role_dropped": dropped})
    else:
        out.print(plain(f"Removed {login}."))
    if not dropped:
        say(
            f"{login} can no longer log in. Its Postgres role remains, because it owns or was "
            "granted something else. DROP ROLE will name what."
        )


def login_url(operators_url: str, login: str, password: str) -> str:
    url = make_url(operators_url)
    return url.set(
        drivername="postgresql",
        username=login,
        password=password,
        # With none named, Postgres would look for a database named after the new login.
        database=url.database or url.username,
        query={name: value for name, value in url.query.items() if name in _ADDRESSING},
    ).render_as_string(hide_password=False)
