"""What models have lately refused, kept for a while so that every worker can avoid it."""

from datetime import timedelta

from sqlalchemy import Connection

from ponder.store.postgres.statements import Statement

_NOTE = Statement("""
    INSERT INTO ponder.setbacks VALUES (%(subject)s, statement_timestamp() + %(span)s)
    ON CONFLICT (subject) DO UPDATE SET until = greatest(setbacks.until, excluded.until)
""")


def note(db: Connection, subject: str, seconds: float) -> None:
    _NOTE.run(db, subject=subject, span=timedelta(seconds=seconds))
