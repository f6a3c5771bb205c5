"""The read-only Postgres logins that may read Ponder's views.

A login belongs to the whole server, while its grants and its row in `analysts` belong to one
database. So each is granted the views directly, and one that has no row here is never touched.
Grants name each view, because the views' schema may come to hold other people's tables.
"""

import re
import secrets
from dataclasses import dataclass

import psycopg
from psycopg.sql import SQL, Composable, Identifier, Literal
from sqlalchemy import Connection, delete, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import DBAPIError

from ponder.errors import PonderError, suggestion
from ponder.records.job import Role
from ponder.store import views
from ponder.store.postgres.database import Database
from ponder.store.postgres.statements import driver_of
from ponder.store.tables import analysts, tenants
from ponder.store.tenancy.tenants import named

MAX_CONNECTIONS = 20
"""For each login, so that one dashboard cannot take the connections that workers need."""

_NAME = re.compile(r"(?!pg_|(?:public|none)\Z)[a-z_][a-z0-9_-]{0,62}")

# A login can change these settings. It is the lack of any other grant that keeps it from writing.
_ADMIT = """
    ALTER ROLE {login} LOGIN CONNECTION LIMIT {connections} PASSWORD {verifier};
    ALTER ROLE {login} SET default_transaction_read_only = on;
    ALTER ROLE {login} SET search_path = {schema};
    ALTER ROLE {login} SET timezone = 'UTC';
    ALTER ROLE {login} SET jit = off;
    GRANT CONNECT ON DATABASE {database} TO {login};
    GRANT USAGE ON SCHEMA {schema} TO {login};
"""
# A login that an earlier release made gets every new table of the schema by default.
_NO_DEFAULT = "ALTER DEFAULT PRIVILEGES IN SCHEMA {schema} REVOKE ALL ON TABLES FROM {login};"
_SHARE = _NO_DEFAULT + "GRANT SELECT ON {views} TO {login};"
_REVOKE = """
    REVOKE ALL ON {views} FROM {login};
    REVOKE ALL ON SCHEMA {schema} FROM {login};
    REVOKE ALL ON DATABASE {database} FROM {login};
"""
# A restored database has analysts' rows, but not their logins or grants.
_ADMITTED = text("""
    SELECT login FROM ponder.analysts JOIN pg_roles AS role ON rolname = login
    WHERE has_schema_privilege(role.oid, :schema, 'USAGE')
""")
_OWN_VIEWS = text("""
    SELECT viewname FROM pg_views JOIN ponder.views ON name = viewname WHERE schemaname = :schema
""")


@dataclass(frozen=True)
class Analyst:
    login: str
    tenant: str | None
    """The one tenant whose rows it sees, or None for all."""
    role: Role


def listed(db: Connection) -> list[Analyst]:
    query = select(analysts.c.login, tenants.c.name, analysts.c.role).outerjoin(tenants)
    return [Analyst(*row) for row in db.execute(query.order_by(analysts.c.login))]


def add(database: Database, analyst: Analyst, *, replace: bool = False) -> str:
    """Make the login and return its password, of which Postgres is sent only a hash."""
    login = analyst.login
    if not _NAME.fullmatch(login):
        raise PonderError(
            "invalid_login",
            f"{login[:70]!r} cannot name a login. Use up to 63 lower-case letters, digits, _ and "
            "-, start with a letter, and avoid public, none and pg_, which Postgres reserves.",
        )
    with database.transaction() as db:
        tenant_id = None if analyst.tenant is None else named(db, analyst.tenant).id
        ours = any(other.login == login for other in listed(db))
    if ours and not replace:
        raise PonderError(
            "analyst_exists", f"The analyst {login} exists. Pass --replace to issue it anew."
        )
    if ours:
        _lock_out(database, login)

    password = secrets.token_hex(24)
    with database.transaction() as db:
        if not (ours and _exists(db, login)):
            _create(db, login)
        driver = driver_of(db)
        hashed = driver.pgconn.encrypt_password(password.encode(), login.encode(), b"scram-sha-256")
        _run(
            db,
            _ADMIT + _SHARE,
            login,
            verifier=Literal(hashed.decode()),
            connections=Literal(MAX_CONNECTIONS),
            **_readable(db),
        )
        scope = {"tenant_id": tenant_id, "role": analyst.role}
        row = insert(analysts).values(login=login, **scope)
        db.execute(row.on_conflict_do_update(index_elements=["login"], set_=scope))
    return password


def remove(database: Database, login: str) -> bool:
    """End a login's access. Returns False if it stays, locked, because something depends on it."""
    with database.transaction() as db:
        logins = [analyst.login for analyst in listed(db)]
    if login not in logins:
        raise PonderError(
            "analyst_not_found", f"There is no analyst {login[:70]!r}.{suggestion(login, logins)}"
        )
    _lock_out(database, login)
    with database.transaction() as db:
        db.execute(delete(analysts).where(analysts.c.login == login))
        if _exists(db, login):
            _run(db, _NO_DEFAULT + _REVOKE, login, **_readable(db))
        try:
            with db.begin_nested():
                _run(db, "DROP ROLE IF EXISTS {login}", login)
        except DBAPIError as error:
            if not isinstance(error.orig, psycopg.errors.DependentObjectsStillExist):
                raise
            return False
    return True


def share_views(db: Connection) -> None:
    """Give every analyst the views that a migration has added."""
    for login in db.scalars(_ADMITTED, {"schema": views.schema_of(db)}).all():
        _run(db, _SHARE, login, **_readable(db))


def _readable(db: Connection) -> dict[str, Composable]:
    schema = views.schema_of(db)
    names = [Identifier(schema, name) for name in db.scalars(_OWN_VIEWS, {"schema": schema})]
    return {"schema": Identifier(schema), "views": SQL(", ").join(names)}


def _create(db: Connection, login: str) -> None:
    if not db.scalar(
        text("SELECT rolsuper OR rolcreaterole FROM pg_roles WHERE rolname = current_user")
    ):
        raise PonderError(
            "database_refused",
            "Ponder's Postgres user may not make logins. Give it CREATEROLE, and try again.",
        )
    try:
        # Being a member lets Ponder's user end the login's connections without being a superuser.
        _run(db, "CREATE ROLE {login} ROLE CURRENT_USER", login)
    except DBAPIError as error:
        if isinstance(error.orig, psycopg.errors.DuplicateObject | psycopg.errors.UniqueViolation):
            raise PonderError(
                "login_taken",
                f"This Postgres server already has a role {login}, which is not an analyst of "
                "this database. Choose another name.",
            ) from error
        raise


def _lock_out(database: Database, login: str) -> None:
    """Refuse new connections, and only then end the open ones, so that none slips between."""
    with database.transaction() as db:
        if not _exists(db, login):
            return
        _run(db, "ALTER ROLE {login} NOLOGIN", login)
    with database.transaction() as db:
        end = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = :login"
        db.execute(text(end), {"login": login})


def _exists(db: Connection, login: str) -> bool:
    query = text("SELECT true FROM pg_roles WHERE rolname = :login")
    return bool(db.scalar(query, {"login": login}))


def _run(db: Connection, statements: str, login: str, **values: Composable) -> None:
    """Statements about roles take no parameters, so their values are quoted into them."""
    database = Identifier(db.scalar(text("SELECT current_database()")))
    composed = SQL(statements).format(login=Identifier(login), database=database, **values)
    db.exec_driver_sql(composed.as_string().replace("%", "%%"))
