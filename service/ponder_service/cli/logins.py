"""`ponder analyst add`, `list` and `remove`."""

from dataclasses import asdict

from sqlalchemy import make_url

from ponder.records.job import Role
from ponder.store.tenancy import analysts
from ponder.store.tenancy.analysts import Analyst
from ponder_service.cli import results
from ponder_service.deployment import Deployment
from ponder_service.terminal import out, plain, print_json, say

_ADDRESSING = ("host", "hostaddr", "port", "dbname", "sslmode", "sslrootcert", "channel_binding")
"""The URL parameters that an analyst needs too. Any other may hold the operator's credentials."""


def add(login: str, tenant: str | None, role: Role, *, replace: bool, as_json: bool) -> None:
    analyst = Analyst(login, tenant, role)
    with Deployment() as deployment:
        password = analysts.add(deployment.database, analyst, replace=replace)
        url = login_url(deployment.database.url, login, password)
    if as_json:
        print_json(asdict(analyst) | {"url": url})
    else:
        scope = "every tenant" if tenant is None else f"the tenant {tenant}"
        say(f"{login} reads {scope} as {role}. Keep this URL: its password is not shown again.")
        out.print(plain(url), soft_wrap=True)
    if deployment.embedded:
        say("The embedded Postgres answers only while a command, such as `ponder up`, is running.")


def list_all(*, as_json: bool) -> None:
    with Deployment() as deployment, deployment.database.transaction() as db:
        found = analysts.listed(db)
    if as_json:
        print_json([asdict(analyst) for analyst in found])
    elif found:
        rows = [(analyst.login, analyst.tenant or "(all)", analyst.role) for analyst in found]
        results.print_table(["Login", "Tenant", "Role"], rows)
    else:
        out.print("No analysts.")


def remove(login: str, *, as_json: bool) -> None:
    with Deployment() as deployment:
        dropped = analysts.remove(deployment.database, login)
    if as_json:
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
