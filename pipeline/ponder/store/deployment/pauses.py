"""Models and tenants that an operator has put on hold. Their jobs keep their status."""

from datetime import datetime
from typing import Literal

from sqlalchemy import Connection, delete, select
from sqlalchemy.dialects.postgresql import insert

from ponder.records.base import Record
from ponder.records.text import storable
from ponder.store.postgres.statements import Statement
from ponder.store.tables import pauses

Kind = Literal["model", "tenant"]

# `ponder.write_call` repeats this.
_HOLDS = Statement("""
    SELECT FROM ponder.pauses WHERE (kind, name) IN (('tenant', %(tenant)s), ('model', %(model)s))
""")


class Pause(Record):
    kind: Kind
    name: str
    reason: str | None
    created_at: datetime


def holds(db: Connection, tenant: str, model: str | None) -> bool:
    return _HOLDS.run(db, tenant=tenant, model=model).rowcount > 0


def add(db: Connection, kind: Kind, name: str, reason: str | None) -> None:
    row = insert(pauses).values(kind=kind, name=name, reason=storable(reason))
    db.execute(row.on_conflict_do_update(pauses.primary_key, set_={"reason": row.excluded.reason}))


def lift(db: Connection, kind: Kind, name: str) -> bool:
    return bool(db.execute(delete(pauses).filter_by(kind=kind, name=storable(name))).rowcount)


def suspend(db: Connection, tenant: str, suspended: bool) -> None:
    """A pause that the operator made for another reason stays as it is."""
    own = {"kind": "tenant", "name": tenant, "reason": "The tenant is suspended."}
    db.execute(
        insert(pauses).values(own).on_conflict_do_nothing()
        if suspended
        else delete(pauses).filter_by(**own)
    )


def every(db: Connection) -> list[Pause]:
    return [Pause(**row._asdict()) for row in db.execute(select(pauses).order_by("created_at"))]
