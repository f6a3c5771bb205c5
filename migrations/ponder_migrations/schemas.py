"""Finds room for Ponder's three schemas in a database that may hold other people's objects.

Every revision's SQL calls the views' schema `analytics`. Its real name is put in as that SQL runs.
"""

import re
from collections.abc import Collection, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from psycopg.sql import Identifier
from sqlalchemy import Connection, delete, event, insert, text

from ponder.errors import PonderError
from ponder.store import views
from ponder.store.tables.deployment import own_views
from ponder.store.tenancy import analysts

SCHEMA = "ponder"

_PRIVATE = (SCHEMA, "ponder_visible")
_CORE_TABLES = {"alembic_version", "jobs", "stages", "calls"}
_SETTING = "PONDER_ANALYTICS_SCHEMA"
_NAME = re.compile(r"[a-z_][a-z0-9_]{0,62}")
_TAKEN = (*_PRIVATE, "public", "information_schema")

_MENTION = re.compile(
    r"""(?<![\w."])analytics(?=\.[\w"]|'::regnamespace)|(?<=SCHEMA )analytics\b""", re.IGNORECASE
)
_MAKING = re.compile(r"^(?:CREATE|COMMENT ON) SCHEMA (\w+)\b.*;$", re.MULTILINE)
_VIEW = re.compile(r"\bCREATE\s+(?:OR\s+REPLACE\s+)?VIEW\s+analytics\.(\w+)", re.IGNORECASE)

# A superuser has every role's rights, which does not make every role's schema Ponder's.
_EXISTING = text("""
    SELECT nspname AS name, pg_get_userbyid(nspowner) AS owner,
        nspowner = me.oid OR (NOT me.rolsuper AND pg_has_role(nspowner, 'USAGE')) AS is_owned,
        (SELECT min(pg_describe_object(classid, objid, 0)) FROM pg_depend
         WHERE (refclassid, refobjid) = ('pg_namespace'::regclass, space.oid)
             AND deptype = 'n') AS holds
    FROM pg_namespace AS space, pg_roles AS me
    WHERE nspname = ANY(:names) AND me.rolname = current_user
    ORDER BY 1
""")
_LOGIN = text("SELECT current_user, has_database_privilege(current_database(), 'CREATE')")
# The function outlasts any table, and the view outlasts the schema `ponder`.
_MARK = text("""
    SELECT true FROM pg_proc JOIN pg_namespace AS space ON space.oid = pronamespace
    WHERE (nspname, proname) = ('ponder', 'close_call') AND proargnames = '{called,outcome,told}'
    UNION SELECT true FROM pg_views
    WHERE (schemaname, viewname) = ('ponder_visible', 'plain_faults')
""")
_RELATIONS = text("""
    SELECT relname FROM pg_class JOIN pg_namespace AS space ON space.oid = relnamespace
    WHERE nspname = :schema
""")


def is_installed(db: Connection) -> bool:
    """Another program may have a schema `ponder`, and may even use Alembic there."""
    if db.scalar(_MARK):
        require_tables(db, _CORE_TABLES)
        return True
    return _relations(db, SCHEMA) >= _CORE_TABLES


def require_tables(db: Connection, names: Set[str]) -> None:
    if missing := names - _relations(db, SCHEMA):
        raise damaged(f"it lacks {', '.join(f'{SCHEMA}.{name}' for name in sorted(missing))}")


def damaged(how: str) -> PonderError:
    return PonderError(
        "schema_damaged",
        f"Ponder's schema is damaged: {how}. Undo what was altered by hand, or restore a backup.",
    )


def check_choice(db: Connection, chosen: str | None) -> None:
    """The views stay where the first migration put them, because queries name that schema."""
    if chosen is None:
        return
    _check_name(chosen)
    if (found := views.find_schema(db)) not in (None, chosen):
        raise PonderError(
            "invalid_setting",
            f"Ponder's views are already in the schema {found}, and `ponder migrate` does not "
            f"move them to {chosen}. Leave out {_SETTING} and --analytics-schema.",
        )


@dataclass(frozen=True)
class SchemaPlan:
    views_schema: str
    existing: Collection[str]

    @classmethod
    def of(cls, db: Connection, revision: str | None, chosen: str | None) -> Self:
        """For a database at `revision`. Raises if migrating it would touch what is not Ponder's."""
        check_choice(db, chosen)
        if revision is not None:
            _check_name(schema := views.schema_of(db))
            _check_new_views(db, schema, revision)
            return cls(schema, (*_PRIVATE, schema))
        schema = chosen or views.DEFAULT_SCHEMA
        return cls(schema, _prepared(db, [*_PRIVATE, schema]))

    @contextmanager
    def applied(self, db: Connection) -> Iterator[None]:
        """Run the revisions inside this."""
        if SCHEMA not in self.existing:
            db.execute(text(f"CREATE SCHEMA {SCHEMA}"))

        def adapt(_db: Any, _cursor: Any, sql: str, values: Any, *_: Any) -> tuple[str, Any]:
            return self._adapted(sql), values

        event.listen(db, "before_cursor_execute", adapt, retval=True)
        try:
            yield
        finally:
            event.remove(db, "before_cursor_execute", adapt)
        names = _views_until(None) & _relations(db, self.views_schema)
        db.execute(delete(own_views))
        db.execute(insert(own_views), [{"name": name} for name in sorted(names)])
        analysts.share_views(db)

    def _adapted(self, sql: str) -> str:
        def unless_prepared(making: re.Match[str]) -> str:
            name = self.views_schema if making[1] == views.DEFAULT_SCHEMA else making[1]
            return "" if name in self.existing else making[0]

        sql = _MAKING.sub(unless_prepared, sql)
        if self.views_schema == views.DEFAULT_SCHEMA:
            return sql
        return _MENTION.sub(_quoted(self.views_schema), sql)


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name.startswith("pg_") or name in _TAKEN:
        raise PonderError(
            "invalid_setting",
            f"{name[:70]!r} cannot name the schema of Ponder's views ({_SETTING}). Use up to 63 "
            f"lower-case letters, digits and _, start with a letter, and avoid pg_, "
            f"{', '.join(_TAKEN)}.",
        )


def _prepared(db: Connection, names: list[str]) -> list[str]:
    """Those that exist, each empty and this login's own. The login may create the others."""
    existing = db.execute(_EXISTING, {"names": names}).all()
    login, may_create = db.execute(_LOGIN).one()
    for schema in existing:
        if schema.holds:
            raise _foreign(schema.name, f"holds objects that are not Ponder's ({schema.holds})")
    for schema in existing:
        if not schema.is_owned:
            give = f"ALTER SCHEMA {_quoted(schema.name)} OWNER TO {_quoted(login)};"
            more = f" If it is meant for Ponder, ask your administrator to run: {give}"
            raise _foreign(schema.name, f"belongs to {schema.owner}", more)
    found = [schema.name for schema in existing]
    if not may_create and (missing := [name for name in names if name not in found]):
        asks = (f"CREATE SCHEMA {_quoted(n)} AUTHORIZATION {_quoted(login)};" for n in missing)
        raise PonderError(
            "schema_missing",
            f"The login {login} may not create schemas, so nothing was changed. Ask your "
            f"administrator to run this in Ponder's database: {' '.join(asks)}",
        )
    return found


def _foreign(name: str, why: str, more: str = "") -> PonderError:
    advice = (
        f"Ponder needs that name, and {_SETTING} names only the schema of its views, so give "
        "Ponder another database."
        if name in _PRIVATE
        else f"Name another schema for Ponder's views with {_SETTING} or --analytics-schema."
    )
    message = f"The schema {name} {why}, so nothing was changed. {advice}{more}"
    return PonderError("schema_taken", message)


def _check_new_views(db: Connection, schema: str, revision: str) -> None:
    if taken := (_views_until(None) - _views_until(revision)) & _relations(db, schema):
        names = ", ".join(f"{schema}.{name}" for name in sorted(taken))
        raise PonderError(
            "schema_taken",
            f"This release adds views whose names are in use, so nothing was changed. Rename "
            f"{names}, or move it to another schema, then run this again.",
        )


def _views_until(revision: str | None) -> set[str]:
    """The views that the revisions up to this one create. None stands for the newest."""
    scripts = Path(__file__).with_name("versions").glob("*.sql")
    return {
        name
        for script in scripts
        if revision is None or script.name.partition("_")[0] <= revision
        for name in _VIEW.findall(script.read_text("utf-8"))
    }


def _relations(db: Connection, schema: str) -> set[str]:
    return set(db.scalars(_RELATIONS, {"schema": schema}))


def _quoted(name: str) -> str:
    return Identifier(name).as_string()
