"""Where the analysts' views are. Their schema is `analytics` unless the operator chose another."""

from sqlalchemy import Connection, text

from ponder.errors import PonderError

DEFAULT_SCHEMA = "analytics"

# The catalog is the record of the choice: any login may read it, at any revision. The view `chains`
# is known for Ponder's by the private view that it reads, and by having the same owner.
_SCHEMAS = text("""
    SELECT DISTINCT home.nspname
    FROM pg_namespace AS private
    JOIN pg_class AS source ON source.relnamespace = private.oid
    JOIN pg_depend AS use ON (use.refclassid, use.refobjid) = ('pg_class'::regclass, source.oid)
    JOIN pg_rewrite AS rule ON (use.classid, use.objid) = ('pg_rewrite'::regclass, rule.oid)
    JOIN pg_class AS reader ON reader.oid = rule.ev_class AND reader.relowner = source.relowner
    JOIN pg_namespace AS home ON home.oid = reader.relnamespace AND home.oid <> private.oid
    WHERE private.nspname = 'ponder_visible' AND source.relname = 'jobs'
        AND reader.relname = 'chains' AND reader.relkind = 'v'
    ORDER BY 1
""")


def find_schema(db: Connection) -> str | None:
    """None if the database does not have the views."""
    found: list[str] = list(db.scalars(_SCHEMAS))
    if len(found) > 1:
        raise PonderError(
            "views_ambiguous",
            f"The schemas {' and '.join(found)} each have Ponder's view chains, so Ponder cannot "
            "tell which is its own. Rename or drop the copy.",
        )
    return found[0] if found else None


def schema_of(db: Connection) -> str:
    if (schema := find_schema(db)) is None:
        raise PonderError(
            "views_missing",
            "Ponder's view chains has been dropped or given to another owner, so Ponder cannot "
            "find its views. Restore it, with the same owner as ponder_visible.jobs.",
        )
    return schema
